"""Find the changes that broke some cases, by asking the cases again with changes undone.

Changes are numbers here, and the model is the function `ask`, so this module calls nothing.

1. Screen. A case is kept if it fails again, and passes with every change undone.
2. Narrow. With one such case, halve the changes down to the fewest whose undoing mends it. If
   undoing all the others mends it too, those hold a partner, which is narrowed in the same way.
3. Check. Undo what was found for the other cases. On those that it mends, fresh pairs of answers,
   with and without it, must show that this was no luck.
4. Go on with a case that is still unexplained.

The narrowing may be misled by noise. Only the check names a cause, and it uses none of the
narrowing's answers.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from math import log
from random import Random

Undone = frozenset[int]
Ask = Callable[[Undone, Sequence[str], int], Awaitable[list[tuple[str, bool]]]]
"""Asks each case so many times with these changes undone. Gives the answers that were scored."""

MAX_ANSWERS = 390
NOTHING: Undone = frozenset()

_ENOUGH_CASES, _FEW_CASES, _SCREENED_AT_ONCE = 30, 8, 10
_MOST_PARTNERS, _MOST_MISSES = 4, 4
_FEW_CHANGES = 6
_ANSWERS_FOR_A_CAUSE = 50
# A pair of answers that differ multiplies the evidence by one of these. For an innocent change
# each is as likely as the other, so the evidence ever reaches `_PROOF` with chance 1 / `_PROOF`.
_FOR, _AGAINST, _PROOF = 1.8, 0.2, 100
_PAIRS_AT_ONCE, _LEAST_PAIRS, _MOST_PAIRS = 4, 8, 40
_MOST_ROUNDS = 6


class Stopped(Exception):
    """No more can be asked. What was proven until then stands."""


class OutOfAnswers(Stopped):
    pass


@dataclass
class Culprit:
    cases: set[str] = field(default_factory=set)
    """Those that are mended only when it is undone."""
    mended_alone: set[str] = field(default_factory=set)
    held_out: set[str] = field(default_factory=set)
    """The cases that it was tried on after it was found with others."""
    partners: set[int] = field(default_factory=set)
    """It breaks the cases only together with these, so undoing any one mends them."""
    undo_with: set[int] = field(default_factory=set)
    """These break some of the same cases, which are mended only when all are undone."""


@dataclass
class _Probe:
    """The cases that a narrowing asks, and how often they pass when broken and when mended."""

    cases: Sequence[str]
    broken: float = 0.1
    mended: float = 0.9


class Search:
    def __init__(
        self,
        changes: int,
        broken: Sequence[str],
        ask: Ask,
        *,
        wording: Collection[int] = (),
        max_answers: int = MAX_ANSWERS,
    ) -> None:
        """`broken` is in random order. `wording` are the changes that go with any others."""
        self._all, self._wording = frozenset(range(changes)), frozenset(wording)
        self._broken, self._oracle, self._max_answers = broken, ask, max_answers
        self._random = Random(0)
        self._seen: defaultdict[tuple[str, Undone], list[bool]] = defaultdict(list)
        self._surveyed: defaultdict[Undone, dict[str, bool]] = defaultdict(dict)
        self._screened: list[str] = []
        self.answers = 0
        self.culprits: dict[int, Culprit] = {}
        self.unsteady: list[str] = []
        """Cases that were searched as a group, since they fail more often now but not always."""
        self.stopped: Stopped | None = None

    async def run(self) -> None:
        try:
            await self._screen()
            await self._explain_steady()
            if self._all and not self.culprits:
                await self._explain_unsteady()
        except Stopped as stop:
            self.stopped = stop

    @property
    def flicker(self) -> list[str]:
        """Cases that passed with nothing undone, or both passed and failed with all undone."""
        return [case for case in self._screened if self._flickers(case)]

    @property
    def reproduced(self) -> list[str]:
        """Cases that always failed with nothing undone, and always passed with all undone."""
        return self._steady(passes=True)

    @property
    def lasting(self) -> list[str]:
        """Cases that always failed, even with all undone."""
        return self._steady(passes=False)

    def _flickers(self, case: str) -> bool:
        return any(self._seen[case, NOTHING]) or len(set(self._seen[case, self._all])) > 1

    def _steady(self, *, passes: bool) -> list[str]:
        answered = (case for case in self._screened if self._seen[case, NOTHING])
        return [c for c in answered if passes in self._seen[c, self._all] and not self._flickers(c)]

    async def _ask(
        self, undone: Undone, cases: Sequence[str], times: int = 1
    ) -> list[tuple[str, bool]]:
        if self.answers + len(cases) * times > self._max_answers:
            raise OutOfAnswers
        answers = await self._oracle(undone, cases, times) if cases else []
        self.answers += len(cases) * times
        return answers

    async def _retest(self, cases: Sequence[str], *variants: Undone) -> None:
        """Ask under each variant in turn. A case is asked no more once it flickers."""
        for undone in variants:
            steady = [case for case in cases if not self._flickers(case)]
            for case, passed in await self._ask(undone, steady):
                self._seen[case, undone].append(passed)

    async def _screen(self) -> None:
        at_once = max(1, min(_SCREENED_AT_ONCE, self._max_answers // 20))
        for start in range(0, len(self._broken), at_once):
            share = 0.45 if len(self.reproduced) >= _FEW_CASES else 0.6
            enough = len(self.reproduced) + len(self.lasting) >= _ENOUGH_CASES
            if enough or self.answers >= share * self._max_answers:
                return
            self._screened += (cases := self._broken[start : start + at_once])
            await self._retest(cases, NOTHING, self._all, NOTHING)
            await self._retest([case for case in self.lasting if case in cases], self._all)

    async def _explain_steady(self) -> None:
        searched: set[str] = set()
        retested: set[str] = set()
        fragile: set[str] = set()
        misses = 0
        while misses < _MOST_MISSES and (left := self._unexplained(searched)):
            if self.culprits and self._max_answers - self.answers < _ANSWERS_FOR_A_CAUSE:
                break
            case, *others = sorted(left, key=fragile.__contains__)
            # Most noise that slipped through the screening ends here, and is cheap to expose.
            if case not in retested:
                retested.add(case)
                await self._retest([case], self._all, NOTHING, self._all, NOTHING)
                if not self._flickers(case) and await self._is_fragile(case):
                    fragile.add(case)
                continue
            searched.add(case)
            misses = (
                0 if await self._explain(_Probe([case]), self.reproduced, others) else misses + 1
            )
        # Noise among the rest would dilute the shares, or pass for a cause outside the runs.
        doubtful = self._unexplained(retested) if self.culprits else []
        doubtful += self.lasting if self.culprits or self.flicker else []
        affordable = min(_ENOUGH_CASES // 2, (self._max_answers - self.answers) // 5)
        await self._retest(doubtful[:affordable], self._all, NOTHING, self._all, NOTHING)

    async def _is_fragile(self, case: str) -> bool:
        """Whether some chance edit turns its verdict. Such a case is searched with last."""
        for turn in range(4 if len(self._wording) >= _FEW_CHANGES else 0):
            one = frozenset({self._random.choice(sorted(self._wording))})
            answers = await self._ask(self._all - one if turn % 2 else one, [case])
            if answers == [(case, turn % 2 == 0)]:
                return True
        return False

    def _unexplained(self, besides: set[str]) -> list[str]:
        done = besides.union(*(culprit.cases for culprit in self.culprits.values()))
        return [case for case in self.reproduced if case not in done]

    async def _explain_unsteady(self) -> None:
        """A higher temperature, say, makes cases flicker. Then only their pass rate tells."""
        cases = (self.reproduced + self.flicker)[:_ENOUGH_CASES]
        if not (cases and (rates := await self._prove(self._all, NOTHING, cases, NOTHING))):
            return
        self.unsteady = cases
        self._surveyed.clear()
        probe = _Probe(cases[::2], *rates)
        await self._explain(probe, cases, cases[1::2])

    async def _explain(self, probe: _Probe, cases: Sequence[str], others: Sequence[str]) -> bool:
        """Whether the probe led to a cause. `others` are the cases to check it on."""
        remedies, rest = [await self._remedy(probe, self._all)], self._all
        while (rest := rest - remedies[-1]) and len(remedies) < _MOST_PARTNERS:
            if not await self._mends(probe, rest):
                break
            remedies.append(await self._remedy(probe, rest))
        proven: list[int] = []
        for remedy in remedies:
            if not await self._check(remedy, probe, others, rest & self._wording):
                continue
            await self._measure(remedy, cases, probe)
            for change in remedy:
                self._note_partners(change, proven)
            proven += remedy
        return bool(proven)

    async def _remedy(self, probe: _Probe, changes: Undone) -> Undone:
        """The fewest of `changes` whose undoing mends the probe."""
        remedy = await self._narrow(probe, NOTHING, sorted(changes))
        # Noise adds needless changes. So do two that cannot run apart, which must leave together.
        inseparable = set()
        for change in sorted(remedy):
            if len(remedy) > 1 and (mends := await self._mends(probe, remedy - {change})) is None:
                inseparable.add(change)
            elif len(remedy) > 1 and mends:
                remedy -= {change}
        if inseparable and (rest := remedy - inseparable) and await self._mends(probe, rest):
            return rest
        return remedy

    async def _narrow(self, probe: _Probe, undone: Undone, changes: list[int]) -> Undone:
        """The fewest of `changes` that mend the probe beside `undone`. All of them do."""
        if len(changes) == 1:
            return frozenset(changes)
        first, second = changes[: len(changes) // 2], changes[len(changes) // 2 :]
        for half in (first, second):
            if await self._mends(probe, undone.union(half)):
                return await self._narrow(probe, undone, half)
        needed = await self._narrow(probe, undone.union(second), first)
        return needed | await self._narrow(probe, undone | needed, second)

    async def _mends(self, probe: _Probe, undone: Undone) -> bool | None:
        """Ask until the odds are 20 to 1 either way. None if this mix cannot be asked."""
        if_passed = log(probe.mended / probe.broken)
        if_failed = log((1 - probe.mended) / (1 - probe.broken))
        odds = 0.0
        for _ in range(_MOST_ROUNDS):
            cases = self._random.sample(probe.cases, min(len(probe.cases), _PAIRS_AT_ONCE))
            answers = await self._ask(undone, cases, 2 if len(cases) == 1 else 1)
            if not answers:
                return None
            odds += sum(if_passed if passed else if_failed for _, passed in answers)
            if abs(odds) >= log(20):
                break
        return odds > 0

    async def _check(
        self, remedy: Undone, probe: _Probe, others: Sequence[str], varied: Undone
    ) -> bool:
        """Whether each change of the remedy is needed to mend cases."""
        if remedy == self._all and len(remedy) > 2:
            return False  # a case that passes only with the base's very words blames no one change
        mended = await self._survey(remedy, others)
        for change in sorted(remedy - self.culprits.keys()):
            without = remedy - {change}
            needing = mended - await self._survey(without, sorted(mended)) if without else mended
            if not await self._prove(remedy, without, sorted(needing) or probe.cases, varied):
                return False
        return True

    async def _prove(
        self, undone: Undone, control: Undone, cases: Sequence[str], varied: Undone
    ) -> tuple[float, float] | None:
        """If the cases pass more often under `undone`: their pass rates without it and with it.

        Both sides also undo the same random few of `varied`. A model that always gives one answer
        to one prompt would otherwise repeat a fluke, which would count as evidence each time.
        """
        evidence, pairs, passes, control_passes = 1.0, 0, 0, 0
        turn, size = cycle(cases), min(len(cases), _PAIRS_AT_ONCE)
        for asked in range(size, _MOST_PAIRS + 1, size):
            batch = list(islice(turn, size))
            also = frozenset(change for change in sorted(varied) if self._random.random() < 0.5)
            treated = await self._ask(undone | also, batch)
            # The control may be a mix that cannot run, such as a model without a setting it needs.
            untreated = dict(
                await self._ask(control | also, batch) or await self._ask(NOTHING, batch)
            )
            for case, passed in treated:
                if case in untreated:
                    pairs, passes = pairs + 1, passes + passed
                    control_passes += untreated[case]
                    evidence *= 1 if passed == untreated[case] else _FOR if passed else _AGAINST
            if evidence >= _PROOF:
                return (control_passes + 1) / (pairs + 2), (passes + 1) / (pairs + 2)
            if asked >= _LEAST_PAIRS and evidence <= (1 if passes == control_passes else _AGAINST):
                break
        return None

    async def _survey(self, undone: Undone, cases: Sequence[str]) -> set[str]:
        """Those of the cases that pass. Each is asked once for each variant."""
        known = self._surveyed[undone]
        known.update(await self._ask(undone, [case for case in cases if case not in known]))
        return {case for case in cases if known.get(case)}

    async def _measure(self, remedy: Undone, cases: Sequence[str], probe: _Probe) -> None:
        mended = await self._survey(remedy, cases)
        for change in sorted(remedy):
            others = remedy - {change}
            needing = mended - await self._survey(others, sorted(mended)) if others else mended
            alone = await self._survey(frozenset({change}), sorted(needing))
            culprit = self.culprits.setdefault(change, Culprit(held_out={*cases} - {*probe.cases}))
            culprit.cases |= needing
            culprit.mended_alone |= alone
            culprit.undo_with |= others if alone < needing else NOTHING

    def _note_partners(self, change: int, earlier: Sequence[int]) -> None:
        """Two changes that each mend the probe act together if they mend mostly the same cases."""
        own = self.culprits[change]
        for number in earlier:
            other = self.culprits[number]
            if 2 * len(own.cases & other.cases) > min(len(own.cases), len(other.cases)):
                own.partners.add(number)
                other.partners.add(change)
