"""A calibration in a terminal."""

from collections.abc import Iterator

from evalkeel.analysis.calibration import Agreement, Calibration
from evalkeel.report.terminal.console import Cell, show, styled, table
from evalkeel.report.text import UNKNOWN, count, percent, percent_range, points

_HEADINGS = ("category", "labels", "agree", "kappa", "Spearman", "bias", "evaluator", "corrected")


def print_calibration(result: Calibration) -> None:
    slices = result.categories if len(result.categories) > 1 else {}
    rows = [_row(name, part) for name, part in slices.items()]
    rows.append([styled(str(cell), "bold") for cell in _row("all", result)])
    show(
        styled(f"Run {result.run_id} against {result.labelled:,} labels", "bold"),
        table((*_HEADINGS, "95% interval"), rows, spare=(4, 6)),
        *_findings(result),
        *(styled(note, "dim") for note in result.notes),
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
    for mark in result.pass_marks:
        advice = f"Use --pass-mark {mark.suggested:g}" if mark.better else "Keep the pass mark"
        fitted, present = percent(mark.held_out_agreement), percent(mark.current_agreement)
        yield (
            f"{advice} for {mark.evaluator}: a fitted mark agrees {fitted} on labels that it was "
            f"not fitted to, and the present one {present}."
        )
