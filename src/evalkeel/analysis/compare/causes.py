"""Why the headline score moved."""

from collections.abc import Collection, Iterable
from math import fsum

import msgspec

from evalkeel.analysis.pairing import Pairing
from evalkeel.analysis.results import CaseResult, mean_score


class Causes(msgspec.Struct, frozen=True):
    """They sum to the change of the headline score."""

    model: float = 0.0
    """Different answers to the same cases, scored alike: the model, its settings or the prompt."""
    evaluator: float = 0.0
    suite: float = 0.0
    """Cases added, removed or edited, and those that a partial run did not ask."""
    errors: float = 0.0
    """Unchanged cases that only one of the runs scored."""


def attribute(pairing: Pairing, start: float | None, end: float | None) -> tuple[Causes, float]:
    """The causes, and how much of `evaluator` could not be told from the model.

    It walks from one headline score to the other, changing one thing at each step.
    """
    pairs = pairing.pairs
    if start is None or end is None:
        return Causes(), 0.0
    if not pairs:
        return Causes(suite=_tidy(end - start)), 0.0
    kept_start = _score_or((pair.base for pair in pairs), start) if pairing.only_base else start
    kept_end = _score_or((pair.new for pair in pairs), end) if pairing.only_new else end
    suite = (kept_start - start) + (end - kept_end)
    both = [pair for pair in pairs if pair.scored]
    size = max(1, len(both))
    model = _rise((pair.like, pair.new) for pair in both if pair.like) / size
    unsplit = _rise((pair.base, pair.new) for pair in both if not pair.like) / size
    evaluator = _rise((pair.base, pair.like) for pair in both if pair.like) / size + unsplit
    errors = kept_end - kept_start - model - evaluator
    return Causes(*map(_tidy, (model, evaluator, suite, errors))), _tidy(unsplit)


def moved_by_leaving_out(pairing: Pairing, ids: Collection[str]) -> float:
    """The part of `suite` that comes from these unpaired cases."""

    def effect(kept: list[CaseResult], others: list[CaseResult]) -> float:
        without = mean_score(kept)
        own = [case for case in others if case.id in ids]
        return 0.0 if without is None else _score_or(kept + own, without) - without

    if not ids:
        return 0.0
    before = effect([pair.base for pair in pairing.pairs], pairing.only_base)
    return _tidy(effect([pair.new for pair in pairing.pairs], pairing.only_new) - before)


def _rise(steps: Iterable[tuple[CaseResult, CaseResult]]) -> float:
    return fsum(new.score - old.score for old, new in steps if new.scores != old.scores)


def _score_or(cases: Iterable[CaseResult], default: float) -> float:
    score = mean_score(cases)
    return default if score is None else score


def _tidy(change: float) -> float:
    return round(change, 12) + 0.0  # no -0.0, and no dust from sums in another order
