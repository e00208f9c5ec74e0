"""A comparison in a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from evalkeel.analysis.comparison import Comparison
from evalkeel.report import comparison_facts as facts
from evalkeel.report.terminal import Cell, show, styled, table

_COLOURS = {"regressed": "red", "improved": "green", "unchanged": "", "inconclusive": "yellow"}


def print_comparison(comparison: Comparison, language: str, examples: int) -> None:
    rows: list[list[Cell]] = [
        [name, styled(verdict, _COLOURS[verdict]), *figures]
        for name, verdict, *figures in facts.change_rows(comparison)
    ]
    show(
        styled(comparison.verdict.upper(), f"bold {_COLOURS[comparison.verdict]}"),
        comparison.summary[language],
        styled(f"base: {facts.describe(comparison.base)}", "dim"),
        styled(f"new:  {facts.describe(comparison.new)}", "dim"),
        "",
        table(facts.CHANGE_HEADINGS, rows, text_columns=2),
        *facts.remarks(comparison),
        *_sections(comparison, examples),
    )


def _sections(comparison: Comparison, examples: int) -> Iterator[RenderableType]:
    if settings := facts.setting_rows(comparison):
        yield from ("", table(("setting", "base", "new"), settings, text_columns=3))
    if behaviour := list(facts.behaviour_rows(comparison)):
        yield from ("", table(("behaviour", "base", "new"), behaviour))
    for fixed in (False, True):
        if lines := list(facts.case_lines(comparison, examples, fixed=fixed)):
            yield ""
            yield styled(facts.cases_title(comparison, examples, fixed=fixed), "bold")
            yield from lines
