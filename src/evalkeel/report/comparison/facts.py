"""The tables and lines of a comparison as plain text, for every format to lay out."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import asdict

from evalkeel.analysis.compare.changes import Change
from evalkeel.analysis.compare.comparison import Answer, CaseChange, Comparison, Side
from evalkeel.analysis.compare.error_rates import ErrorRise
from evalkeel.analysis.gate.result import Floor, GateResult
from evalkeel.locale import Translator
from evalkeel.report.text import UNKNOWN, count, one_line, percent, points, seconds

CHANGE_HEADINGS = (
    "category",
    "verdict",
    "paired",
    "base",
    "new",
    "change",
    "interval",
    "p",
    "broken",
    "fixed",
)
CATEGORIES_SHOWN = 40


def labels(t: Translator, *names: str) -> list[str]:
    return [t(f"label_{name}") for name in names]


def headline(comparison: Comparison, t: Translator) -> str:
    """The verdict, and a floor that fails the gate in spite of it."""
    said = t.name("label", comparison.verdict)
    if (floor := floors(comparison).get("accuracy")) and floor.met is False:
        return said + t("comma") + t("label_accuracy_under_its_floor")
    return said


def errors_heading(
    comparison: Comparison, t: Translator, quote: Callable[[str, int], str] = one_line
) -> str:
    """What follows the headline where errors rose. `quote` shortens and escapes foreign text."""
    if not comparison.error_rises:
        return ""
    named = _named(comparison.error_rises[0], t, quote)
    return t("comma") + t("more_errors", **named)


def errors_sentence(rise: ErrorRise, t: Translator) -> str:
    return t("errors_rose", **asdict(rise) | _named(rise, t, one_line))


def _named(rise: ErrorRise, t: Translator, quote: Callable[[str, int], str]) -> dict[str, str]:
    return {
        "where": t("whole_suite") if rise.category is None else quote(rise.category, 40),
        "error": t("aside", text="", aside=quote(rise.error, 120)) if rise.error else "",
    }


def change_rows(comparison: Comparison, t: Translator) -> list[list[str]]:
    """The categories, those that regressed first, and then the total."""
    if not comparison.paired and comparison.incomplete:
        return []
    worst_first = sorted(
        comparison.categories.items() if len(comparison.categories) > 1 else (),
        key=lambda item: (item[1].verdict != "regressed", item[1].delta or 0),
    )
    rows = [_row(name, own.verdict, own, t) for name, own in worst_first[:CATEGORIES_SHOWN]]
    return [*rows, _row(t("label_all"), comparison.total_verdict, comparison, t)]


def _row(name: str, verdict: str, change: Change, t: Translator) -> list[str]:
    return [
        one_line(name, 40),
        t.name("label", verdict),
        count(change.paired),
        percent(change.base_score),
        percent(change.new_score),
        points(change.delta),
        interval(change, t),
        p_value(change.adjusted_p_value),
        count(change.broken),
        count(change.fixed),
    ]


def interval(change: Change, t: Translator) -> str:
    return f" {t('label_to')} ".join(map(points, change.ci95)) if change.ci95 else UNKNOWN


def p_value(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def model_of(side: Side) -> str:
    """With what its version adds to its name: a date, or the start of a commit."""
    version = side.model_version or side.model
    if version.startswith(f"{side.model}@"):
        return version[: len(side.model) + 8]
    return version if f"{version}-".startswith(f"{side.model}-") else f"{side.model} ({version})"


def behaviour_rows(comparison: Comparison, t: Translator) -> Iterator[list[str]]:
    """What, base, new."""
    base, new = comparison.base.calls, comparison.new.calls
    for label, show, before, after in (
        ("latency_p50", seconds, base.latency_p50_s, new.latency_p50_s),
        ("latency_p95", seconds, base.latency_p95_s, new.latency_p95_s),
        ("tokens_in_per_call", _mean, base.input_tokens, new.input_tokens),
        ("tokens_out_per_call", _mean, base.output_tokens, new.output_tokens),
    ):
        if after is not None:
            yield [t.name("label", label), show(before), show(after)]
    for flag, change in comparison.flags.items():
        label = f"{_flag(flag, t)} (p {p_value(change.p_value)})"
        yield [label, percent(change.base), percent(change.new)]


def _flag(flag: str, t: Translator) -> str:
    return t.name("label", flag).replace("_", " ")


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


def floors(comparison: Comparison) -> dict[str, Floor]:
    return comparison.floors if isinstance(comparison, GateResult) else {}


def faults(comparison: Comparison, t: Translator) -> Iterator[str]:
    """What fails the command besides a regression."""
    if comparison.incomplete:
        yield t("why_incomplete", reason=one_line(comparison.incomplete, 600))
    for name, floor in floors(comparison).items():
        if floor.met is False and not (name == "coverage" and comparison.incomplete):
            yield floor_remark(name, floor, t)


def remarks(comparison: Comparison, t: Translator) -> Iterator[str]:
    if isinstance(comparison, GateResult):
        key = "gate_early" if comparison.stopped_early else "gate_calls"
        yield t(key, calls=comparison.calls, rows=comparison.full_calls)
        if comparison.stopped_early and comparison.order_seed is not None:
            yield t("order_seed", seed=comparison.order_seed)
    if (floor := floors(comparison).get("accuracy")) and floor.met:
        yield floor_remark("accuracy", floor, t)
    if comparison.detectable_drop is not None:
        yield t("detectable", drop=100 * comparison.detectable_drop)
    elif comparison.cases_needed:
        yield t("undetectable")
    if kinds := [t(kind, count=n) for kind, n in asdict(comparison.unpaired).items() if n]:
        yield t("left_out", kinds=t("comma").join(kinds))
    if comparison.rescored:
        yield t("rescored", count=comparison.rescored)
    if (hidden := len(comparison.categories) - CATEGORIES_SHOWN) > 0:
        yield t("hidden", count=hidden)
    yield from comparison.notes


def floor_remark(name: str, floor: Floor, t: Translator) -> str:
    key = {True: "floor_met", False: "floor_missed", None: "floor_open"}[floor.met]
    value, least = percent(floor.value), percent(floor.floor)
    return t(key, name=t.name("label", name), value=value, floor=least)


def answer_text(answer: Answer, t: Translator, width: int = 120) -> str:
    """The end of a long reply, since that is where its answer usually is."""
    if answer.prediction is None:
        return f"({t('label_not_kept_in_a_baseline_file')})"
    text = " ".join(answer.prediction[-8 * width :].split())
    shown = one_line(text if len(text) <= width else f"…{text[1 - width :]}", width)
    return shown or f"({t('label_empty')})"


def answer_label(answer: Answer, t: Translator) -> str:
    return ", ".join([f"{answer.score:.2g}", *(_flag(flag, t) for flag in answer.flags)])


def case_lines(cases: Sequence[CaseChange], t: Translator) -> Iterator[str]:
    """No line starts with foreign text, which a CI job's log could take for a command."""
    for case in cases:
        yield f"- {one_line(case.id)} [{one_line(case.category)}] {one_line(case.prompt, 120)}"
        if case.reference is not None:
            yield f"    {t('label_expected')}: {one_line(case.reference, 120)}"
        for side, answer in (("base", case.base), ("new", case.new)):
            label, text = answer_label(answer, t), answer_text(answer, t)
            yield f"    {t.name('label', side)} ({label}): {text}"


def cases_title(
    comparison: Comparison, shown: Sequence[CaseChange], t: Translator, *, fixed: bool
) -> str:
    if not all(case.crossed for case in shown):
        return t.name("label", "the_largest_rises" if fixed else "the_largest_drops")
    crossed = comparison.fixed if fixed else comparison.broken
    number = f"{len(shown)}/{crossed:,}" if len(shown) < crossed else len(shown)
    title = t.name("label", "fixed_cases" if fixed else "broken_cases")
    return t("aside", text=title, aside=number)
