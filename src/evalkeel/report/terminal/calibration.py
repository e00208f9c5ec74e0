"""A calibration in a terminal."""

from collections.abc import Iterator

from evalkeel.analysis.calibration import Agreement, Calibration, MetricCalibration
from evalkeel.report.terminal.console import Cell, show, styled, table
from evalkeel.report.text import UNKNOWN, count, percent, percent_range, points

_HEADINGS = (
    "labels",
    "agree",
    "kappa",
    "Spearman",
    "bias",
    "evaluator",
    "corrected",
    "95% interval",
)
_CERTAINTIES = {
    "sure": "sure",
    "doubtful": "the judge was in doubt",
    "settled": "settled by the judge",
    "unsure": "a rule's best guess",
}


def print_calibration(result: Calibration) -> None:
    slices = result.categories if len(result.categories) > 1 else {}
    rows = [_row(name, part) for name, part in slices.items()]
    rows.append([styled(str(cell), "bold") for cell in _row("all", result)])
    about = f", metric '{result.metric}'," if result.metric else ""
    show(
        styled(f"Run {result.run_id}{about} against {result.labelled:,} labels", "bold"),
        table(("category", *_HEADINGS), rows, spare=(4, 6)),
        *_findings(result),
        *(styled(note, "dim") for note in result.notes),
    )
    if result.certainty.keys() != {"sure"}:
        rows = [_row(_CERTAINTIES[name], part) for name, part in result.certainty.items()]
        show("", table(("how it was decided", *_HEADINGS), rows, spare=(4, 6)))
    if result.metrics:
        _print_metrics(result)


def _print_metrics(result: Calibration) -> None:
    metrics = result.metrics.items()
    # Labels of whole answers cannot correct one metric's accuracy.
    rows = (
        _row(name, own) if own.own_labels else [*_row(f"{name} *", own)[:-2], UNKNOWN, UNKNOWN]
        for name, own in metrics
    )
    show("", table(("metric", *_HEADINGS), rows, spare=(4, 6)))
    for name, own in metrics:
        show(*_pass_marks(own, name))
        if own.own_labels and name != result.metric:
            show(
                *(
                    styled(f"{name}: {note}", "dim")
                    for note in own.notes
                    if note not in result.notes
                )
            )
    if not all(own.own_labels for _, own in metrics):
        show(
            "* Against the labels of whole answers, since it has none of its own. To label it: "
            f"evalkeel labels {result.run_id} --metric NAME --sample sheet.csv"
        )


def _row(name: str, part: Agreement) -> list[Cell]:
    return [
        name,
        count(part.labelled),
        percent(part.agreement),
        *(UNKNOWN if value is None else f"{value:.3f}" for value in (part.kappa, part.spearman)),
        points(part.bias),
        percent(part.evaluator_accuracy),
        percent(part.corrected_accuracy),
        percent_range(part.corrected_ci95),
    ]


def _findings(result: Calibration) -> Iterator[str]:
    low, high = result.bias_ci95
    leaning = "more lenient than" if low > 0 else "stricter than" if high < 0 else "in line with"
    yield (
        f"The evaluator is {leaning} people (bias {points(low)} to {points(high)} points): it "
        f"passed {result.false_passes} that they failed, and failed {result.false_fails} that "
        "they passed."
    )
    if result.labelled < result.rows:
        yield (
            f"People would pass {percent(result.corrected_accuracy)} of all {result.rows:,} rows "
            f"({percent_range(result.corrected_ci95)}; the labels alone give "
            f"{percent_range(result.labels_ci95)})."
        )
    if not result.metrics:
        yield from _pass_marks(result)


def _pass_marks(result: MetricCalibration, metric: str | None = None) -> Iterator[str]:
    for mark in result.pass_marks:
        setting = "pass_mark:" if metric else "--pass-mark"
        advice = f"Use {setting} {mark.suggested:g}" if mark.better else "Keep the pass mark"
        fitted, present = percent(mark.held_out_agreement), percent(mark.current_agreement)
        yield (
            f"{advice} for {metric or mark.evaluator}: a fitted mark agrees {fitted} on labels "
            f"that it was not fitted to, and the present one {present}."
        )
