"""The cases that were asked again, in a terminal."""

from evalkeel.analysis.confirmation.wording import outcome_sentences
from evalkeel.core.score import UNNAMED
from evalkeel.locale import Translator
from evalkeel.record.confirmation import Confirmation
from evalkeel.report.terminal.console import Cell, show, styled, table
from evalkeel.report.text import UNKNOWN, dollars, one_line

_COLOURS = {"confirmed": "red", "unsettled": "yellow", "flicker": ""}
_SUSPECTS_SHOWN = 100


def print_confirmation(found: Confirmation, language: str) -> None:
    t = Translator("confirmation", language)
    if not found.suspects:
        show(t("no_suspects", run=found.run_id))
        return
    metric = ["metric"] if any(each.metric for each in found.suspects) else []
    rows: list[list[Cell]] = [
        [
            styled(t(each.outcome), _COLOURS[each.outcome]),
            one_line(each.id, 60),
            one_line(each.category, 40),
            *(one_line(each.metric or UNNAMED, 40) for _ in metric),
            " ".join(f"{score:.2g}" for score in each.scores) or UNKNOWN,
        ]
        for each in found.in_order()
    ]
    headings = [t(f"label_{name}") for name in ("outcome", "case", "category", *metric, "scores")]
    cost = t("cost", cost=dollars(found.cost)) if found.cost else ""
    show(
        *outcome_sentences({outcome: len(ids) for outcome, ids in found.ids().items()}, language),
        "",
        table(headings, rows[:_SUSPECTS_SHOWN], text_columns=len(headings)),
        *([t("more", n=len(rows) - _SUSPECTS_SHOWN)] if rows[_SUSPECTS_SHOWN:] else []),
        "",
        t("calls", n=found.calls) + cost,
        styled(t("next", run=found.run_id), "dim"),
    )
