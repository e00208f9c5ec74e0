"""Which case of one run is which case of another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from evalkeel.analysis.results import CaseResult

ScoredPairs = Sequence[tuple[CaseResult, CaseResult]]
"""Each case's base and new result, scored alike."""


class Pair(msgspec.Struct, gc=False):
    """One unchanged case in two runs."""

    base: CaseResult
    new: CaseResult
    like: CaseResult | None = None
    """The base's answers as the new run's evaluator scores them, where that is known."""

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
        """Pairs whose base was scored, but only by another evaluator."""
        return [pair for pair in self.pairs if pair.like is None and pair.base.scores]


def scored_pairs(pairs: Iterable[Pair]) -> ScoredPairs:
    """The base and new results that a verdict may rest on."""
    return [(pair.like, pair.new) for pair in pairs if pair.like and pair.new.scores]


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
