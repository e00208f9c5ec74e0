"""The tables and lines of a comparison as plain text, for every format to lay out."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import asdict

from evalkeel.analysis.compare.changes import Change
from evalkeel.analysis.compare.comparison import Answer, CaseChange, Comparison, Side
from evalkeel.analysis.compare.error_rates import ErrorRise
from evalkeel.analysis.gate.result import Floor, GateResult
from evalkeel.report.comparison.words import Wording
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
CATEGORIES_SHOWN = 40


def headline(comparison: Comparison, words: Wording) -> str:
    """The verdict, and a floor that fails the gate in spite of it."""
    said = words.label(comparison.verdict)
    if (floor := floors(comparison).get("accuracy")) and floor.met is False:
        return said + words.say("comma") + words.label("accuracy under its floor")
    return said


def errors_heading(
    comparison: Comparison, words: Wording, quote: Callable[[str, int], str] = one_line
) -> str:
    """What follows the headline where errors rose. `quote` shortens and escapes foreign text."""
    if not comparison.error_rises:
        return ""
    named = _named(comparison.error_rises[0], words, quote)
    return words.say("comma") + words.say("more_errors", **named)


def errors_sentence(rise: ErrorRise, words: Wording) -> str:
    return words.say("errors_rose", **asdict(rise) | _named(rise, words, one_line))


def _named(rise: ErrorRise, words: Wording, quote: Callable[[str, int], str]) -> dict[str, str]:
    return {
        "where": words.say("whole_suite") if rise.category is None else quote(rise.category, 40),
        "error": words.say("aside", text="", aside=quote(rise.error, 120)) if rise.error else "",
    }


def change_rows(comparison: Comparison, words: Wording) -> list[list[str]]:
    """The categories, those that regressed first, and then the total."""
    if not comparison.paired and comparison.incomplete:
        return []
    worst_first = sorted(
        comparison.categories.items() if len(comparison.categories) > 1 else (),
        key=lambda item: (item[1].verdict != "regressed", item[1].delta or 0),
    )
    rows = [_row(name, own.verdict, own, words) for name, own in worst_first[:CATEGORIES_SHOWN]]
    return [*rows, _row(words.label("all"), comparison.total_verdict, comparison, words)]


def _row(name: str, verdict: str, change: Change, words: Wording) -> list[str]:
    return [
        one_line(name, 40),
        words.label(verdict),
        count(change.paired),
        percent(change.base_score),
        percent(change.new_score),
        points(change.delta),
        interval(change, words),
        p_value(change.adjusted_p_value),
        count(change.broken),
        count(change.fixed),
    ]


def interval(change: Change, words: Wording) -> str:
    return f" {words.label('to')} ".join(map(points, change.ci95)) if change.ci95 else UNKNOWN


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


def behaviour_rows(comparison: Comparison, words: Wording) -> Iterator[list[str]]:
    """What, base, new."""
    base, new = comparison.base.calls, comparison.new.calls
    for label, show, before, after in (
        ("latency p50", seconds, base.latency_p50_s, new.latency_p50_s),
        ("latency p95", seconds, base.latency_p95_s, new.latency_p95_s),
        ("tokens in, per call", _mean, base.input_tokens, new.input_tokens),
        ("tokens out, per call", _mean, base.output_tokens, new.output_tokens),
    ):
        if after is not None:
            yield [words.label(label), show(before), show(after)]
    for flag, change in comparison.flags.items():
        label = f"{_flag(flag, words)} (p {p_value(change.p_value)})"
        yield [label, percent(change.base), percent(change.new)]


def _flag(flag: str, words: Wording) -> str:
    return words.label(flag.replace("_", " "))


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


def faults(comparison: Comparison, words: Wording) -> Iterator[str]:
    """What fails the command besides a regression."""
    if comparison.incomplete:
        yield words.say("why_incomplete", reason=one_line(comparison.incomplete, 600))
    for name, floor in floors(comparison).items():
        if floor.met is False and not (name == "coverage" and comparison.incomplete):
            yield floor_remark(name, floor, words)


def remarks(comparison: Comparison, words: Wording) -> Iterator[str]:
    if isinstance(comparison, GateResult):
        key = "gate_early" if comparison.stopped_early else "gate_calls"
        yield words.say(key, calls=comparison.calls, rows=comparison.full_calls)
        if comparison.stopped_early and comparison.order_seed is not None:
            yield words.say("order_seed", seed=comparison.order_seed)
    if (floor := floors(comparison).get("accuracy")) and floor.met:
        yield floor_remark("accuracy", floor, words)
    if comparison.detectable_drop is not None:
        yield words.say("detectable", drop=100 * comparison.detectable_drop)
    elif comparison.cases_needed:
        yield words.say("undetectable")
    if kinds := [words.say(kind, count=n) for kind, n in asdict(comparison.unpaired).items() if n]:
        yield words.say("left_out", kinds=words.say("comma").join(kinds))
    if comparison.rescored:
        yield words.say("rescored", count=comparison.rescored)
    if (hidden := len(comparison.categories) - CATEGORIES_SHOWN) > 0:
        yield words.say("hidden", count=hidden)
    yield from comparison.notes


def floor_remark(name: str, floor: Floor, words: Wording) -> str:
    key = {True: "floor_met", False: "floor_missed", None: "floor_open"}[floor.met]
    value, least = percent(floor.value), percent(floor.floor)
    return words.say(key, name=words.label(name), value=value, floor=least)


def answer_text(answer: Answer, words: Wording, width: int = 120) -> str:
    """The end of a long reply, since that is where its answer usually is."""
    if answer.prediction is None:
        return f"({words.label('not kept in a baseline file')})"
    text = " ".join(answer.prediction[-8 * width :].split())
    shown = one_line(text if len(text) <= width else f"…{text[1 - width :]}", width)
    return shown or f"({words.label('empty')})"


def answer_label(answer: Answer, words: Wording) -> str:
    return ", ".join([f"{answer.score:.2g}", *(_flag(flag, words) for flag in answer.flags)])


def case_lines(cases: Sequence[CaseChange], words: Wording) -> Iterator[str]:
    """No line starts with foreign text, which a CI job's log could take for a command."""
    for case in cases:
        yield f"- {one_line(case.id)} [{one_line(case.category)}] {one_line(case.prompt, 120)}"
        if case.reference is not None:
            yield f"    {words.label('expected')}: {one_line(case.reference, 120)}"
        for side, answer in (("base", case.base), ("new", case.new)):
            label, text = answer_label(answer, words), answer_text(answer, words)
            yield f"    {words.label(side)} ({label}): {text}"


def cases_title(
    comparison: Comparison, shown: Sequence[CaseChange], words: Wording, *, fixed: bool
) -> str:
    if not all(case.crossed for case in shown):
        return words.label("The largest rises" if fixed else "The largest drops")
    crossed = comparison.fixed if fixed else comparison.broken
    number = f"{len(shown)}/{crossed:,}" if len(shown) < crossed else len(shown)
    title = words.label("Fixed cases" if fixed else "Broken cases")
    return words.say("aside", text=title, aside=number)
