"""The tables and lines of a comparison as plain text, for every format to lay out."""

from collections.abc import Iterator

from evalkeel.analysis.changes import Change
from evalkeel.analysis.comparison import Answer, Comparison, Side
from evalkeel.analysis.gate_result import Floor, GateResult
from evalkeel.report.text import UNKNOWN, count, one_line, percent, points, seconds

CHANGE_HEADINGS = (
    "category",
    "verdict",
    "paired",
    "base",
    "new",
    "change",
    "95% interval",
    "p",
    "broken",
    "fixed",
)
_CATEGORIES_SHOWN = 40


def change_rows(comparison: Comparison) -> list[list[str]]:
    """The categories, those that regressed first, and then the total."""
    worst_first = sorted(
        comparison.categories.items() if len(comparison.categories) > 1 else (),
        key=lambda item: (item[1].verdict != "regressed", item[1].delta or 0),
    )
    rows = [_row(name, change.verdict, change) for name, change in worst_first[:_CATEGORIES_SHOWN]]
    return [*rows, _row("all", comparison.total_verdict, comparison)]


def _row(name: str, verdict: str, change: Change) -> list[str]:
    return [
        one_line(name, 40),
        verdict,
        count(change.paired),
        percent(change.base_score),
        percent(change.new_score),
        points(change.delta),
        interval(change),
        p_value(change.adjusted_p_value),
        count(change.broken),
        count(change.fixed),
    ]


def interval(change: Change) -> str:
    return " to ".join(map(points, change.ci95)) if change.ci95 else UNKNOWN


def p_value(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def describe(side: Side) -> str:
    version = f" ({side.model_version})" if side.model_version else ""
    return f"{side.model}{version}, run {side.run_id}"


def behaviour_rows(comparison: Comparison) -> Iterator[list[str]]:
    """What, base, new."""
    base, new = comparison.base.calls, comparison.new.calls
    for label, show, before, after in (
        ("latency p50", seconds, base.latency_p50_s, new.latency_p50_s),
        ("latency p95", seconds, base.latency_p95_s, new.latency_p95_s),
        ("tokens in, per call", _mean, base.input_tokens, new.input_tokens),
        ("tokens out, per call", _mean, base.output_tokens, new.output_tokens),
    ):
        if before is not None or after is not None:
            yield [label, show(before), show(after)]
    for flag, change in comparison.flags.items():
        label = f"{flag.replace('_', ' ')} (p {p_value(change.p_value)})"
        yield [label, percent(change.base), percent(change.new)]


def _mean(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.1f}"


def setting_rows(comparison: Comparison) -> list[list[str]]:
    return [[each.name, *_contrast(each.base, each.new)] for each in comparison.settings]


def _contrast(base: object, new: object) -> list[str]:
    """Two long prompts may differ only near their ends, so show them from where they part."""
    texts = [UNKNOWN if value is None else str(value) for value in (base, new)]
    same = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
    start = (min(map(len, texts)) if same is None else same) - 20
    return [one_line(f"…{text[start:]}" if start > 10 else text, 70) for text in texts]


def remarks(comparison: Comparison) -> Iterator[str]:
    if comparison.incomplete:
        yield f"Incomplete: {comparison.incomplete}"
    if isinstance(comparison, GateResult):
        ended = "stopped early, after" if comparison.stopped_early else "ran the whole suite:"
        yield f"The gate {ended} {comparison.calls:,} calls of {comparison.full_calls:,}."
        for name, floor in comparison.floors.items():
            if name == "accuracy" or floor.met is False:
                yield floor_remark(name, floor)
    if comparison.detectable_drop is not None:
        drop = f"{100 * comparison.detectable_drop:.1f}"
        yield f"The smallest drop that these cases would usually detect is {drop} points."
    elif comparison.cases_needed:
        yield "These cases would often miss even a drop to a score of zero."
    unpaired = comparison.unpaired
    kinds = (
        (unpaired.added, "added"),
        (unpaired.removed, "removed"),
        (unpaired.edited, "edited"),
        (unpaired.unscored, "not scored"),
        (unpaired.scored_unlike, "scored by different evaluators"),
    )
    if listed := ", ".join(f"{number:,} {kind}" for number, kind in kinds if number):
        yield f"Cases left out of the verdict: {listed}."
    if comparison.rescored:
        yield f"The base is scored with the new evaluator on {comparison.rescored:,} cases."
    if (hidden := len(comparison.categories) - _CATEGORIES_SHOWN) > 0:
        yield f"{hidden:,} more categories are in the JSON."
    yield from comparison.notes


def floor_remark(name: str, floor: Floor) -> str:
    state = {True: "meets", False: "is under", None: "was not judged against"}[floor.met]
    return f"The {name} of {percent(floor.value)} {state} its floor of {percent(floor.floor)}."


def answer_text(answer: Answer, width: int = 120) -> str:
    """The end of a long reply, since that is where its answer usually is."""
    if answer.prediction is None:
        return "(not kept in a baseline file)"
    text = " ".join(answer.prediction[-8 * width :].split())
    return one_line(text if len(text) <= width else f"…{text[1 - width :]}", width) or "(empty)"


def answer_label(answer: Answer) -> str:
    return ", ".join([f"{answer.score:.2g}", *answer.flags])


def case_lines(comparison: Comparison, most: int, *, fixed: bool = False) -> Iterator[str]:
    for case in (comparison.fixed_cases if fixed else comparison.broken_cases)[:most]:
        yield f"{one_line(case.id)} [{one_line(case.category)}] {one_line(case.prompt, 120)}"
        if case.reference is not None:
            yield f"    expected: {one_line(case.reference, 120)}"
        for side, answer in (("base", case.base), ("new", case.new)):
            yield f"    {side} ({answer_label(answer)}): {answer_text(answer)}"


def cases_title(comparison: Comparison, most: int, *, fixed: bool = False) -> str:
    cases = (comparison.fixed_cases if fixed else comparison.broken_cases)[:most]
    crossed = comparison.fixed if fixed else comparison.broken
    if not all(case.crossed for case in cases):
        return f"The largest {'rises' if fixed else 'drops'}"
    shown = f"{len(cases)} of {crossed:,}" if len(cases) < crossed else len(cases)
    return f"{'Fixed' if fixed else 'Broken'} cases ({shown})"
