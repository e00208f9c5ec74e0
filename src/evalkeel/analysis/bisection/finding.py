"""What a bisection found, as it is printed and stored."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from evalkeel.analysis.bisection.edits import Action, Edit, Kind
from evalkeel.analysis.bisection.search import Search
from evalkeel.record.tally import wilson

Outcome = Literal["found", "outside", "noise", "unresolved", "stopped", "nothing_broken", "dry_run"]
Beyond = Literal["code", "served_model", "evaluator", "base_cases"]

_LASTING_BY_CHANCE = 5
"""A case that seldom passes may have passed in the base run, and then fail every time."""


class Cause(msgspec.Struct, frozen=True, kw_only=True):
    kind: Kind
    change: str
    """The text that was added or removed, or `before → after`."""
    explains: float
    """The share of the cases that still break which this change breaks."""
    ci95: tuple[float, float]
    action: Action
    where: str
    base: str | None
    new: str | None
    cases: list[str]
    mended_alone: int
    """How many of those pass when this change alone is undone."""
    held_out: int
    """Cases that it was tried on, and that had no part in finding it."""
    held_out_explained: int
    together_with: list[str]
    """It breaks the cases only together with these changes, so undoing any one mends them."""
    undo_with: list[str]
    """These break some of the same cases, which pass only when all are undone."""


class Bisection(msgspec.Struct, frozen=True, kw_only=True):
    outcome: Outcome
    causes: list[Cause] = []
    calls: int = 0
    """Requests to the model, with retries and each step of an episode."""
    cost: float | None = 0.0
    base: str
    new: str
    digests: tuple[str | None, str | None]
    metric: str | None
    changes: list[Edit]
    beyond: list[Beyond]
    """What else differs between the runs, and cannot be undone from their records."""
    broken: int
    asked: int = 0
    """How many of the broken cases were asked again. They are drawn at random."""
    flicker: int = 0
    lasting: int = 0
    """These fail even with every change undone."""
    still_broken: int = 0
    """The cases that each share is of."""
    unsteady: bool = False
    """Whether those fail only some of the time."""
    max_calls: int = 0
    max_cost: float | None = None
    """An estimate, made before the first call."""
    stopped: str | None = None
    summary: dict[str, str] = {}


def with_results(planned: Bisection, search: Search, *, fixed: int) -> Bisection:
    """`fixed` counts the cases that went from fail to pass between the runs."""
    # In noise as many cases are fixed as are broken, give or take the root of their number.
    worse = planned.broken - fixed > 2.5 * (planned.broken + fixed) ** 0.5
    cases = search.unsteady if search.unsteady and search.culprits else search.reproduced
    flicker, lasting = {*search.flicker} - {*cases}, search.lasting
    total = len(cases) + len(lasting)
    causes = _causes(search, planned.changes, set(cases), total)
    outcome: Outcome = "noise"
    if causes or search.stopped or not (flicker or total):
        outcome = "found" if causes else "stopped"
    elif search.unsteady:
        outcome = "unresolved"
    elif len(lasting) > min(len(flicker), _LASTING_BY_CHANCE) or (lasting and worse):
        outcome = "outside"
    return msgspec.structs.replace(
        planned,
        outcome=outcome,
        causes=causes,
        asked=total + len(flicker),
        flicker=len(flicker),
        lasting=len(lasting),
        still_broken=total,
        unsteady=bool(search.unsteady),
    )


def _causes(search: Search, edits: Sequence[Edit], cases: set[str], total: int) -> list[Cause]:
    causes = []
    for number, culprit in sorted(search.culprits.items()):
        if not (own := culprit.cases & cases):
            continue
        edit, share = edits[number], len(own) / total
        low, high = wilson(share, total)
        cause = Cause(
            **msgspec.structs.asdict(edit),
            change=edit.text,
            explains=round(share, 6),
            ci95=(low, high),
            cases=sorted(own),
            mended_alone=len(culprit.mended_alone & own),
            held_out=len(culprit.held_out & cases),
            held_out_explained=len(culprit.held_out & own),
            together_with=[edits[other].text for other in sorted(culprit.partners)],
            undo_with=[edits[other].text for other in sorted(culprit.undo_with)],
        )
        causes.append(cause)
    return sorted(causes, key=lambda cause: -cause.explains)
