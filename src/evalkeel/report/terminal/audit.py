"""An audit in a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from evalkeel.analysis.audit.findings import Audit
from evalkeel.analysis.audit.power import Power
from evalkeel.report.terminal.console import show, styled, table
from evalkeel.report.text import count, one_line, percent


def print_audit(found: Audit, top: int) -> None:
    sizes = f"cases: {found.cases:,}, runs: {len(found.runs):,}, models: {len(found.models):,}"
    show(styled(f"{one_line(found.suite)} ({sizes})", "bold"), *found.notes)
    show(*_flaky(found, top), *_never(found, top), *_duplicates(found, top))
    show(*_suspects(found, top), *_power(found))


def _flaky(found: Audit, top: int) -> Iterator[RenderableType]:
    rows = [
        [
            *(_case(each.id, each.metric), one_line(", ".join(each.models), 40)),
            *(f"{each.passed} of {each.answers}", count(each.flips)),
        ]
        for each in found.flaky
    ]
    yield from _section("Flaky", ("case", "on", "passed", "flips"), rows, top, 2)
    if rows:
        yield "They pass and fail with nothing changed. Tighten the question, or add --repeats."
    elif all(each.noise is None for each in found.power):
        yield "It takes three runs of one unchanged model, or --repeats, to tell."


def _never(found: Audit, top: int) -> Iterator[RenderableType]:
    suspects = {(each.id, each.metric) for each in found.suspect_references}
    rows = [
        [
            *(_case(each.id, each.metric), one_line(each.category, 40)),
            *("suspect" * ((each.id, each.metric) in suspects), count(each.answers)),
        ]
        for each in found.never_pass
    ]
    yield from _section("Never pass", ("case", "category", "reference", "failures"), rows, top, 3)
    if rows:
        yield "They cannot show a drop. Each is too hard, or its reference or evaluator is wrong."


def _duplicates(found: Audit, top: int) -> Iterator[RenderableType]:
    rows = [
        [one_line(each.id), one_line(each.duplicate_of), each.kind, "conflict" * each.conflicting]
        for each in found.duplicates
    ]
    yield from _section("Duplicates", ("case", "repeats", "wording", "references"), rows, top, 4)
    if rows:
        yield "Remove one of each pair, or give both one 'group', so that they count once."


def _suspects(found: Audit, top: int) -> Iterator[RenderableType]:
    rows = [
        [
            *(_case(each.id, each.metric), one_line(each.reference, 40), one_line(each.answer, 40)),
            *(f"{len(each.agreeing)} of {each.models}", count(len(each.passing))),
        ]
        for each in found.suspect_references
    ]
    headings = "case", "reference", "models answer", "agree", "pass"
    yield from _section("Suspect references", headings, rows, top, 3)
    if rows:
        yield (
            "Likeliest first. Most suspects are sound, since models share their mistakes: check "
            "each before you change it. Then: evalkeel rescore RUN --suite FIXED"
        )
    elif len(found.models) < 2:
        yield "It takes runs of two models or more to tell."


def _power(found: Audit) -> Iterator[RenderableType]:
    yield styled("\nWhat the suite can detect", "bold")
    enough = f"cases for {100 * found.tolerance:g} points"
    headings = "category", "cases", "score", "noise", "smallest drop", enough
    yield table(headings, map(_power_row, found.power))
    yield "'compare' proves a drop of that size four times in five."
    if any(each.noise is None for each in found.power):
        yield "Where the noise is unknown, that is the best case. Run the same model again."


def _power_row(power: Power) -> list[str]:
    drop = power.detectable_drop
    return [
        _case(power.category or "all", power.metric),
        *(count(power.cases), percent(power.score), percent(power.noise)),
        *(
            "too few cases" if drop is None else f"{100 * drop:.1f} points",
            count(power.cases_needed),
        ),
    ]


def _section(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[str]], top: int, texts: int
) -> Iterator[RenderableType]:
    yield styled(f"\n{title}: {count(len(rows)) if rows else 'none found'}", "bold")
    if rows:
        yield table(headings, rows[:top], text_columns=texts)
    if len(rows) > top:
        yield f"{len(rows) - top:,} more: see --top or --json."


def _case(name: str, metric: str | None) -> str:
    return one_line(name, 60) + (f" ({one_line(metric)})" if metric else "")
