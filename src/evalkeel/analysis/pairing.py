"""Which case of one run is which case of another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from evalkeel.analysis.results import CaseResult
from evalkeel.core.score import UNNAMED

ScoredPairs = Sequence[tuple[CaseResult, CaseResult]]
"""Each case's base and new result, scored alike."""

NO_BASE = CaseResult("", "", "", "", (), 0)
"""Stands for the base of a case or metric that the baseline lacks."""


class Pair(msgspec.Struct, gc=False):
    """One unchanged case in two runs."""

    base: CaseResult
    new: CaseResult
    like: CaseResult | None = None
    """The base's answers as the new run's evaluator scores them, where that is known."""
    rescored: CaseResult | None = None
    """The same for some of the metrics, where not all of them could score the base."""

    @property
    def scored(self) -> bool:
        return bool(self.base.scores and self.new.scores)

    @property
    def comparable(self) -> bool:
        """Whether a verdict may rest on it."""
        return bool(self.like and self.new.scores)


class Pairing(msgspec.Struct):
    pairs: list[Pair]
    only_base: list[CaseResult]
    only_new: list[CaseResult]

    def unlike(self) -> list[Pair]:
        """Pairs whose base was scored, but not by all of the new evaluators."""
        return [pair for pair in self.pairs if pair.like is None and _has_scores(pair.base)]


def _has_scores(case: CaseResult) -> bool:
    return bool(case.scores) or any(metric.scores for metric in case.metrics)


def scored_pairs(pairs: Iterable[Pair]) -> ScoredPairs:
    """The base and new results that a verdict may rest on."""
    return [(pair.like, pair.new) for pair in pairs if pair.like and pair.new.scores]


def pairs_by_metric(pair: Pair) -> dict[str, tuple[str | None, Pair]]:
    """For each metric of the new case: its name in the base, if any, and its own pair.

    Metrics are matched by their evaluator's hash, so that one may be renamed, and then by name.
    """
    if not pair.new.evaluator_hash:  # an unfinished run did not reach it
        return {}
    before = pair.base.by_metric() if pair.base.evaluator_hash else {}
    after = pair.new.by_metric()
    by_hash = {result.evaluator_hash: name for name, result in before.items()}
    same = {
        name: name if name in before and before[name].evaluator_hash == key else by_hash[key]
        for name, result in after.items()
        if (key := result.evaluator_hash) in by_hash
    }
    replaced = UNNAMED if not same and UNNAMED in before else None
    found = {}
    for name, new in after.items():
        edited = name if name in before and name not in same.values() else replaced
        base = before.get(base_name) if (base_name := same.get(name, edited)) else None
        like = base if name in same else None
        if like is None and (again := pair.like or pair.rescored):
            like = again.scored_by(new.evaluator_hash)
        own = Pair(base or like or NO_BASE, new, like if like and like.scores else None)
        found[name] = base_name, own
    return found


def pair_cases(base: Sequence[CaseResult], new: Sequence[CaseResult]) -> Pairing:
    """Pair by content. Among cases that share it, the same id goes first, then the file's order."""
    left = {case.id: case for case in base}
    pairs, unmatched = [], []
    for case in new:
        if (twin := left.get(case.id)) and twin.case_hash == case.case_hash:
            pairs.append(_pair(left.pop(case.id), case))
        else:
            unmatched.append(case)
    by_content: defaultdict[str, list[CaseResult]] = defaultdict(list)
    for case in reversed(left.values()):
        by_content[case.case_hash].append(case)
    only_new = []
    for case in unmatched:
        if twins := by_content.get(case.case_hash):
            pairs.append(_pair(left.pop(twins.pop().id), case))
        else:
            only_new.append(case)
    return Pairing(pairs, list(left.values()), only_new)


def _pair(base: CaseResult, new: CaseResult) -> Pair:
    alike = base.scores and new.evaluator_hash in (base.evaluator_hash, "")
    return Pair(base, new, base if alike else None)
