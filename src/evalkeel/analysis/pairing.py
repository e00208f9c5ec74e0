"""Which case of one run is which case of another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter

import msgspec

from evalkeel.analysis.results import CaseResult

Judged = Sequence[tuple[CaseResult, CaseResult]]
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


class Pairing(msgspec.Struct):
    pairs: list[Pair]
    only_base: list[CaseResult]
    only_new: list[CaseResult]

    def unlike(self) -> list[Pair]:
        """Pairs whose base was scored, but only by another evaluator."""
        return [pair for pair in self.pairs if pair.like is None and pair.base.scores]


def judged_of(pairs: Iterable[Pair]) -> Judged:
    """The base and new results that a verdict may rest on."""
    return [(pair.like, pair.new) for pair in pairs if pair.like and pair.new.scores]


def pair_cases(base: Sequence[CaseResult], new: Sequence[CaseResult]) -> Pairing:
    """Pair by content. Among cases that share it, the same id goes first, then the file's order."""
    if list(map(_identity, base)) == list(map(_identity, new)):
        return Pairing(list(map(_pair, base, new)), [], [])
    same_id = _match(base, new, _identity)
    renamed = _match(same_id.only_base, same_id.only_new, attrgetter("case_hash"))
    return Pairing(same_id.pairs + renamed.pairs, renamed.only_base, renamed.only_new)


_identity = attrgetter("case_hash", "id")


def _pair(base: CaseResult, new: CaseResult) -> Pair:
    alike = base.scores and new.evaluator_hash in (base.evaluator_hash, "")
    return Pair(base, new, base if alike else None)


def _match(
    base: Sequence[CaseResult], new: Iterable[CaseResult], key: Callable[[CaseResult], Hashable]
) -> Pairing:
    waiting: defaultdict[Hashable, list[CaseResult]] = defaultdict(list)
    for case in reversed(base):
        waiting[key(case)].append(case)
    pairs, only_new = [], []
    for case in new:
        if twins := waiting.get(key(case)):
            pairs.append(_pair(twins.pop(), case))
        else:
            only_new.append(case)
    return Pairing(pairs, [case for left in waiting.values() for case in left], only_new)
