"""SequentialTest that may be looked at after every case, and the rule that stops a gate.

Each claim is tested by betting against it. If it is true, no way of betting makes the wealth grow
on average, so the chance that it ever reaches 1/alpha is at most alpha (Ville's inequality).
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from evalkeel.analysis.compare.changes import (
    CATEGORY_SHARE,
    Change,
    Differences,
    paired_changes,
    verdict_of,
)
from evalkeel.analysis.compare.error_rates import error_rises
from evalkeel.analysis.compare.pairing import Pair, ScoredPairs, scored_pairs
from evalkeel.analysis.compare.sufficiency import unchecked_categories
from evalkeel.analysis.paired import ALPHA, FEW_UNITS, Floats
from evalkeel.analysis.results import CaseResult
from evalkeel.settings.project import Settings

# The shares of its wealth that each of several gamblers stakes on every unit.
_STAKES = (0.2, 0.35, 0.55, 0.9)
# The test at the end of the suite is `compare`'s own. The early looks get what it leaves of twice
# its alpha: half for the total, and half for the categories.
_EARLY_SHARE = (1 - CATEGORY_SHARE) / 2
# The chance of clearing a drop that is beyond the tolerance.
_CLEARING_ALPHA = 0.05
_CATEGORY_TOLERANCE = 0.2
# SequentialTest of a drop that proves nothing yet, but is too much to stop looking.
_SUSPICION = 2.0
_SUSPICIOUS_ERRORS = 0.3  # a p-value


class Bets:
    """Against the claim that values from -1 to 1 have a mean of at most `bound`."""

    def __init__(self, bound: float) -> None:
        self._bound = max(bound, -1 + 1e-9)
        self._logs = [0.0] * len(_STAKES)

    def add(self, value: float, weight: float) -> None:
        if gain := weight * (value - self._bound) / (1 + self._bound):
            self._logs = [
                log + math.log1p(stake * gain)
                for log, stake in zip(self._logs, _STAKES, strict=True)
            ]

    @property
    def wealth(self) -> float:
        return sum(math.exp(min(log, 500.0)) for log in self._logs) / len(_STAKES)


class SequentialTest:
    """About the mean difference of the total, or of one category."""

    def __init__(self, tolerance: float, largest_unit: int) -> None:
        self.drop, self.rise, self.holding = Bets(0.0), Bets(0.0), Bets(-tolerance)
        self.comparable: list[tuple[CaseResult, CaseResult]] = []
        self._largest = largest_unit
        self._units: list[tuple[float, float]] = []

    def add(self, unit: ScoredPairs) -> None:
        if unit:
            difference = sum(new.score - base.score for base, new in unit) / len(unit)
            weight = len(unit) / self._largest
            self.drop.add(-difference, weight)
            self.rise.add(difference, weight)
            self.holding.add(difference, weight)
            self.comparable += unit
            self._units.append((difference, weight))

    @property
    def holds(self) -> bool:
        return self.holding.wealth >= 1 / _CLEARING_ALPHA and self.drop.wealth < _SUSPICION

    def change(self, tolerance: float, alpha: float, tests: int = 1) -> Change:
        """With an interval and p-values that are valid wherever the gate stopped."""
        if not self.comparable:
            return Change()
        plain = paired_changes(self.comparable, tolerance)[0]
        differences, weights = np.array(self._units).T
        low = _lower_end(differences, weights, _CLEARING_ALPHA)
        high = -_lower_end(-differences, weights, ALPHA)
        drop, rise = self.drop.wealth, self.rise.wealth
        proven = drop >= tests / alpha or rise >= tests / ALPHA
        return replace(
            plain,
            verdict=verdict_of(rise - drop, proven=proven, lowest=low, tolerance=tolerance),
            ci95=(round(low, 6), round(high, 6)),
            p_value=min(1.0, 2 / max(drop, rise)),
            adjusted_p_value=min(1.0, 2 * tests / max(drop, rise)),
            unexcluded_drop=round(max(0.0, -low), 6),
            detectable_drop=None,
            cases_needed=None,
        )


def _lower_end(values: Floats, weights: Floats, alpha: float) -> float:
    """The highest bound against which `Bets` would have won."""
    low, high = -1.0, 1.0
    for _ in range(40):
        bound = (low + high) / 2
        logs = np.log1p(np.outer(_STAKES, weights * (values - bound) / (1 + bound))).sum(axis=1)
        if np.logaddexp.reduce(logs) >= math.log(len(_STAKES) / alpha):
            low = bound
        else:
            high = bound
    return low


class StoppingRule:
    """Takes units (groups, or lone cases) in their random order, and says when to stop.

    It stops only for a regression, unless the settings allow an early pass. Then, once the total
    holds and the floors are met, it wants only the categories that are still open.
    What it decides depends on the order and the results alone, never on timing.
    """

    def __init__(
        self,
        units: Sequence[Sequence[Pair]],
        settings: Settings,
        repeats: tuple[int, int],
        alpha: float = ALPHA,
    ) -> None:
        """A case that the baseline lacks comes as a pair with no `like`.

        `repeats` are the base's and the new run's. `alpha` is that of the test at the end.
        """
        self._tolerance, self._early_pass = settings.tolerance, settings.early_pass
        self._base_repeats, self._repeats = repeats
        self._min_coverage = settings.min_coverage
        self._largest = max(map(len, units))
        self._left: defaultdict[str, int] = defaultdict(int)
        base_scores: defaultdict[str, list[float]] = defaultdict(list)
        for unit in units:
            for pair in unit:
                self._left[pair.new.category] += 1
                if pair.like:
                    base_scores[pair.new.category].append(pair.like.score)
        self.total = SequentialTest(settings.tolerance, self._largest)
        self._categories = {
            name: SequentialTest(self._margin(scores), self._largest)
            for name, scores in base_scores.items()
        }
        self._several = len(self._categories) > 1
        # One category that is not small gets no test of its own, which leaves more for the looks.
        small = sum(any(pair.like for pair in unit) for unit in units) <= FEW_UNITS
        self._alpha = alpha * _EARLY_SHARE if self._several or small else alpha
        self._final_alpha = alpha
        # Shares from 0 to 1 are bet on as values from -1 to 1.
        self._coverage = Bets(2 * settings.min_coverage - 1) if settings.min_coverage else None
        self._accuracy = Bets(2 * settings.min_accuracy - 1) if settings.min_accuracy else None
        self._open = set(self._left)
        self._proven: dict[str, Change] = {}
        self._total_holds = self._to_the_end = False
        self.counted: list[Pair] = []
        self.sample: list[Pair] = []
        """The cases counted for the total, which are a random sample of the suite."""
        self.outcome: Literal["regressed", "cleared"] | None = None

    def _margin(self, base_scores: list[float]) -> float:
        """A category that scored little cannot lose 20 points, so it is held to half its score."""
        half = sum(base_scores) / len(base_scores) / 2
        return max(self._tolerance, min(_CATEGORY_TOLERANCE, half))

    @property
    def decided(self) -> bool:
        """Whether no further unit can change what is asked."""
        return self.outcome is not None or self._to_the_end

    def wants(self, unit: Sequence[Pair]) -> bool:
        if self._to_the_end or not self._total_holds:
            return True
        return any(pair.new.category in self._open for pair in unit)

    def add(self, unit: Sequence[Pair]) -> None:
        self.counted += unit
        by_category: dict[str, list[Pair]] = {}
        for pair in unit:
            by_category.setdefault(pair.new.category, []).append(pair)
        if not self._total_holds:
            self._add_to_total(unit)
        for name, pairs in by_category.items():
            self._add_to_category(name, pairs)
        if self._total_holds and not self._open and not self.decided:
            if self._enough_scored():
                self.outcome = "cleared"
            else:
                self._to_the_end = True

    def _enough_scored(self) -> bool:
        """The last categories may have brought errors that the sample did not show."""
        scored = sum(len(pair.new.scores) for pair in self.counted)
        known = [pair for pair in self.counted if pair.base.scores]
        return (
            scored >= self._min_coverage * len(self.counted) * self._repeats
            and not unchecked_categories(self.counted)
            and not error_rises(known, (self._base_repeats, self._repeats), _SUSPICIOUS_ERRORS)
        )

    def _add_to_total(self, unit: Sequence[Pair]) -> None:
        self.sample += unit
        self.total.add(scored_pairs(unit))
        rows, most = len(unit) * self._repeats, self._largest * self._repeats
        scored = sum(len(pair.new.scores) for pair in unit)
        if self._coverage:
            self._coverage.add(2 * scored / rows - 1, rows / most)
        if self._accuracy and scored:
            passed = sum(pair.new.passed for pair in unit)
            self._accuracy.add(2 * passed / scored - 1, scored / most)
        if self.total.drop.wealth >= 1 / self._alpha:
            self.outcome = "regressed"
        elif self._early_pass and self.total.holds:
            floors = filter(None, (self._coverage, self._accuracy))
            self._total_holds = all(floor.wealth >= 1 / ALPHA for floor in floors)

    def _add_to_category(self, name: str, pairs: Sequence[Pair]) -> None:
        self._left[name] -= len(pairs)
        if (evidence := self._categories.get(name)) is None:  # new, so it cannot have regressed
            self._open.discard(name)
            return
        if self._total_holds and name not in self._open:
            return
        evidence.add(scored_pairs(pairs))
        if self._several and evidence.drop.wealth >= len(self._categories) / self._alpha:
            self.outcome = "regressed"
        elif (evidence.comparable and not self._several) or (self._early_pass and evidence.holds):
            self._open.discard(name)
        elif self._left[name]:
            self._open.add(name)
        elif evidence.comparable:
            self._conclude(name, Differences.of(evidence.comparable))
        else:
            self._to_the_end = self._early_pass

    def _conclude(self, name: str, whole: Differences) -> None:
        """A category too small for bets to settle is all asked, so its last test is known."""
        tests = whole.tests()
        if (p_drop := min(test.p_drop for test in tests)) > self._final_alpha:
            self._open.discard(name)
            return
        # Bonferroni's bound: what it proves, Holm's would prove at the end of the suite.
        adjusted = min(1.0, 2 * p_drop * len(tests) * len(self._categories) / CATEGORY_SHARE)
        change = whole.change(tests[0].p_value, adjusted, self._final_alpha, self._tolerance)
        if change.verdict == "regressed":
            self._proven[name], self.outcome = change, "regressed"
        else:
            self._to_the_end = self._early_pass

    def changes(self) -> tuple[Change, dict[str, Change]]:
        """The total and the categories, as they stood at the decision."""
        total = self.total.change(self._tolerance, self._alpha)
        if not self._several:
            return total, dict.fromkeys(self._categories, total)
        categories = {
            name: evidence.change(self._tolerance, self._alpha, len(self._categories))
            for name, evidence in self._categories.items()
        } | self._proven
        # A case that broke is one to read, even if it was asked after the total's sample.
        broken = sum(change.broken for change in categories.values())
        fixed = sum(change.fixed for change in categories.values())
        return replace(total, broken=broken, fixed=fixed), categories
