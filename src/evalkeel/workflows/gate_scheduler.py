"""Asks a gate's cases in random order, and counts the results in that order."""

import asyncio
import random
from collections import deque
from collections.abc import Iterator, Sequence

from evalkeel.analysis.gate.sequential import StoppingRule
from evalkeel.analysis.pairing import Pair
from evalkeel.analysis.results import CaseResult
from evalkeel.record.row import Row
from evalkeel.run.scheduler import Scheduler
from evalkeel.settings.project import Settings

_REASONS = {
    "regressed": "a regression was proven",
    "cleared": "a drop beyond the tolerance was ruled out",
}


def shuffled_units(pairs: Sequence[Pair], seed: int) -> list[list[Pair]]:
    """Groups and lone cases, in an order that depends on the seed alone."""
    units: dict[object, list[Pair]] = {}
    for index, pair in enumerate(pairs):
        units.setdefault(index if pair.new.group is None else pair.new.group, []).append(pair)
    shuffled = list(units.values())
    random.Random(seed).shuffle(shuffled)
    return shuffled


class GateScheduler(Scheduler):
    """Slow answers differ from fast ones, so a result counts only after all those before it.

    Cases that must pass are asked first, but they too count only at their place in the order.
    What the tests see is therefore still a random sample.
    """

    rows_ahead = 0  # answers that run ahead of the decision would be paid for in vain

    def __init__(
        self,
        pairs: Sequence[Pair],
        settings: Settings,
        *,
        seed: int,
        repeats: tuple[int, int],
        concurrency: int,
    ) -> None:
        """`pairs` has one for each case, in the suite's order. Their `new` is filled in.

        `repeats` are the base's and the new run's.
        """
        self._pairs = pairs
        self._indexes = {pair.new.id: index for index, pair in enumerate(pairs)}
        self._units = shuffled_units(pairs, seed)
        self.rule = StoppingRule(self._units, settings, repeats)
        self._repeats, self._concurrency = repeats[1], concurrency
        self._rows: dict[str, list[Row]] = {}
        self._finished: set[str] = set()
        self._next = 0
        """The place in the order of the unit that is to be counted next."""
        self._asked: deque[int] = deque()
        """The place of each case that was asked and comes after that unit."""
        self._moved = asyncio.Event()
        self._must_pass_left = sum(pair.new.must_pass for pair in pairs)
        self._must_pass_failed = False

    def order(self, cases: int) -> Iterator[int]:
        first = [pair.new.id for unit in self._units for pair in unit if pair.new.must_pass]
        yield from (self._indexes[case_id] for case_id in first)
        passed_over = []
        for place, unit in enumerate(self._units):
            if self.rule.wants(unit):
                yield from self._ask(unit, place)
            else:
                passed_over += unit
        yield from self._ask(passed_over, len(self._units))

    def _ask(self, pairs: Sequence[Pair], place: int) -> Iterator[int]:
        for pair in pairs:
            if pair.new.must_pass:
                continue
            if place > self._next:
                self._asked.append(place)
            yield self._indexes[pair.new.id]

    def reason_to_stop(self) -> str | None:
        if self._must_pass_failed:
            return "a case that must pass did not"
        if self.rule.outcome == "cleared" and self._must_pass_left:
            return None
        return _REASONS.get(self.rule.outcome or "")

    async def after(self, row: Row) -> None:
        self._must_pass_failed |= row.must_pass_failed
        rows = self._rows.setdefault(row.id, [])
        rows.append(row)
        if len(rows) == self._repeats:
            in_order = sorted(self._rows.pop(row.id), key=lambda row: row.repeat)
            self._pairs[self._indexes[row.id]].new = CaseResult.of(in_order)
            self._finished.add(row.id)
            self._must_pass_left -= row.must_pass
            self._count()
        # Answers far ahead of a slow case may be paid for in vain, so wait for that case.
        while not self.rule.decided and len(self._asked) > self._cases_allowed_ahead():
            self._moved.clear()
            await self._moved.wait()

    def _count(self) -> None:
        while not self.rule.decided and self._next < len(self._units):
            if self.rule.wants(unit := self._units[self._next]):
                if not all(pair.new.id in self._finished for pair in reversed(unit)):
                    return
                self.rule.add(unit)
            self._next += 1
            while self._asked and self._asked[0] <= self._next:
                self._asked.popleft()
            self._moved.set()

    def _cases_allowed_ahead(self) -> int:
        return max(3 * self._concurrency // self._repeats, len(self.rule.counted) // 4)
