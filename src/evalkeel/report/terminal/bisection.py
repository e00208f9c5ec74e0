"""A bisection's finding, or what it would search."""

from evalkeel.analysis.bisection.finding import Bisection
from evalkeel.report.bisection import described, paragraphs, title
from evalkeel.report.terminal.console import show, styled


def print_bisection(found: Bisection, language: str) -> None:
    *causes, remarks = paragraphs(found, language)
    if found.outcome == "dry_run":
        causes = [f"- {described(edit, language).rstrip(',')}" for edit in found.changes]
    show(styled(title(found, language), "bold"), *causes, remarks)
