"""A comparison in a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.report.comparison import facts
from evalkeel.report.comparison.explanation import sentences
from evalkeel.report.comparison.words import Wording
from evalkeel.report.terminal.console import Cell, show, styled, table

_COLOURS = {"regressed": "red", "improved": "green", "unchanged": "", "inconclusive": "yellow"}


def print_comparison(comparison: Comparison, language: str, examples: int) -> None:
    words = Wording(language)
    colour = "red" if comparison.exit_status() else _COLOURS[comparison.verdict]
    show(
        styled(facts.headline(comparison, words).upper(), f"bold {colour}").append(
            facts.errors_heading(comparison, words)
        ),
        *sentences(comparison, words),
        *facts.faults(comparison, words),
        "",
        *(styled(line, "dim") for line in _runs(comparison, words)),
        *_sections(comparison, words, examples),
    )


def _runs(comparison: Comparison, words: Wording) -> Iterator[str]:
    base, new = comparison.base, comparison.new
    if facts.model_of(base) == facts.model_of(new):
        yield f"{facts.model_of(new)}: {base.run_id} -> {new.run_id}"
    else:
        for name, side in (("base", base), ("new", new)):
            yield f"{words.label(name)}: {facts.model_of(side)}, {side.run_id}"


def _sections(comparison: Comparison, words: Wording, examples: int) -> Iterator[RenderableType]:
    colours = {words.label(verdict): colour for verdict, colour in _COLOURS.items()}
    changes: list[list[Cell]] = [
        [name, styled(verdict, colours[verdict]), *figures]
        for name, verdict, *figures in facts.change_rows(comparison, words)
    ]
    if changes:
        headings = facts.CHANGE_HEADINGS
        spare = [headings.index(name) for name in ("p", "fixed", "paired", "base")]
        yield from ("", table(words.labels(*headings), changes, text_columns=2, spare=spare))
    yield from facts.remarks(comparison, words)
    if settings := facts.setting_rows(comparison):
        yield from ("", table(words.labels("setting", "base", "new"), settings, text_columns=3))
    if behaviour := list(facts.behaviour_rows(comparison, words)):
        yield from ("", table(words.labels("behaviour", "base", "new"), behaviour))
    for fixed, cases in ((False, comparison.broken_cases), (True, comparison.fixed_cases)):
        if cases := cases[:examples]:
            yield ""
            yield styled(facts.cases_title(comparison, cases, words, fixed=fixed), "bold")
            yield from facts.case_lines(cases, words)
