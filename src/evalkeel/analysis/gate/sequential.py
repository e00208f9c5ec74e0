"""Tests that may be looked at after every case, and the rule that stops a gate.

Each claim is tested by betting against it. If it is true, no way of betting makes the wealth grow
on average, so the chance that it ever reaches 1/alpha is at most alpha (Ville's inequality).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from evalkeel.analysis.compare.changes import (
    CATEGORY_SHARE,
    Change,
    Changes,
    Differences,
    paired_changes,
    verdict_of,
)
from evalkeel.analysis.compare.error_rates import error_rises
from evalkeel.analysis.compare.sufficiency import unchecked_categories
from evalkeel.analysis.paired import ALPHA, FEW_UNITS, Floats
from evalkeel.analysis.pairing import (
    NO_BASE,
    Pair,
    ScoredPairs,
    pairs_by_metric,
    scored_pairs,
)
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
    """An anytime-valid test of the mean difference in a total or in one category."""

    def __init__(self, tolerance: float, largest_unit: int) -> None:
        self.drop, self.rise, self.holding = Bets(0.0), Bets(0.0), Bets(-tolerance)
        self.pairs: list[tuple[CaseResult, CaseResult]] = []
        self._largest = largest_unit
        self._units: list[tuple[float, float]] = []

    def add(self, unit: ScoredPairs) -> None:
        if unit:
            difference = sum(new.score - base.score for base, new in unit) / len(unit)
            weight = len(unit) / self._largest
            self.drop.add(-difference, weight)
            self.rise.add(difference, weight)
            self.holding.add(difference, weight)
            self.pairs += unit
            self._units.append((difference, weight))

    @property
    def holds(self) -> bool:
        return self.holding.wealth >= 1 / _CLEARING_ALPHA and self.drop.wealth < _SUSPICION

    def change(self, tolerance: float, alpha: float, tests: int) -> Change:
        """With an interval and p-values that are valid wherever the gate stopped."""
        if not self.pairs:
            return Change()
        plain = paired_changes(self.pairs, tolerance)[0]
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


class _MetricTests:
    """The sequential tests of one metric, out of so many `metrics`: its total and categories."""

    def __init__(self, units: Sequence[Sequence[Pair]], settings: Settings, metrics: int) -> None:
        self._tolerance, self._early_pass = settings.tolerance, settings.early_pass
        self._metrics = metrics
        largest = max(map(len, units))
        self._left = Counter(pair.new.category for unit in units for pair in unit)
        base_scores: defaultdict[str, list[float]] = defaultdict(list)
        for unit in units:
            for pair in unit:
                if pair.like:
                    base_scores[pair.new.category].append(pair.like.score)
        self.total = SequentialTest(settings.tolerance, largest)
        self._categories = {
            name: SequentialTest(self._margin(scores), largest)
            for name, scores in base_scores.items()
        }
        self._several = len(self._categories) > 1
        # One category that is not small gets no test of its own, which leaves more for the looks.
        # Errors may still make it small; with more than half lost, the run is incomplete anyway.
        small = sum(any(pair.like for pair in unit) for unit in units) <= 2 * FEW_UNITS
        self._alpha = ALPHA * _EARLY_SHARE if self._several or small else ALPHA
        self._proven: dict[str, Change] = {}
        self.open = set(self._left)
        """The categories that are not cleared yet."""
        self.counted: list[Pair] = []
        self.regressed = self.needs_every_case = False

    def _margin(self, base_scores: list[float]) -> float:
        """A category that scored little cannot lose 20 points, so it is held to half its score."""
        half = sum(base_scores) / len(base_scores) / 2
        return max(self._tolerance, min(_CATEGORY_TOLERANCE, half))

    def _proves_drop(self, test: SequentialTest, tests: int) -> bool:
        return test.drop.wealth >= tests * self._metrics / self._alpha

    def add_to_total(self, unit: Sequence[Pair]) -> None:
        self.total.add(scored_pairs(unit))
        self.regressed |= self._proves_drop(self.total, 1)

    def add_to_categories(self, unit: Sequence[Pair], *, only_open: bool) -> None:
        self.counted += unit
        by_category: dict[str, list[Pair]] = {}
        for pair in unit:
            by_category.setdefault(pair.new.category, []).append(pair)
        for name, pairs in by_category.items():
            self._left[name] -= len(pairs)
            if name not in self._categories:  # new, so it cannot have regressed
                self.open.discard(name)
            elif name in self.open or not only_open:
                self._add_to_category(name, pairs)

    def _add_to_category(self, name: str, pairs: Sequence[Pair]) -> None:
        test = self._categories[name]
        test.add(scored_pairs(pairs))
        if self._several and self._proves_drop(test, len(self._categories)):
            self.regressed = True
        elif (test.pairs and not self._several) or (self._early_pass and test.holds):
            self.open.discard(name)
        elif self._left[name]:
            self.open.add(name)
        elif test.pairs:
            self._conclude(name, Differences.of(test.pairs))
        else:
            self.needs_every_case = self._early_pass

    def _conclude(self, name: str, whole: Differences) -> None:
        """A category too small for bets to settle is all asked, so its last test is known."""
        tests = whole.tests()
        if (p_drop := min(test.p_drop for test in tests)) > ALPHA:
            self.open.discard(name)
            return
        # Bonferroni's bound: what it proves, Holm's would prove at the end of the suite.
        count = len(tests) * len(self._categories) * self._metrics
        adjusted = min(1.0, 2 * p_drop * count / CATEGORY_SHARE)
        change = whole.change(tests[0].p_value, adjusted, ALPHA, self._tolerance)
        if change.verdict == "regressed":
            self._proven[name], self.regressed = change, True
        else:
            self.needs_every_case = self._early_pass

    def changes(self) -> Changes:
        total = self.total.change(self._tolerance, self._alpha, self._metrics)
        if not self._several:
            return total, dict.fromkeys(self._categories, total)
        categories = {
            name: test.change(self._tolerance, self._alpha, len(self._categories) * self._metrics)
            for name, test in self._categories.items()
        } | self._proven
        # A case that broke is one to read, even if it was asked after the total's sample.
        broken = sum(change.broken for change in categories.values())
        fixed = sum(change.fixed for change in categories.values())
        return replace(total, broken=broken, fixed=fixed), categories


def _by_metric(unit: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Each metric's pairs, on the cases where it has a base."""
    found: dict[str, list[Pair]] = {}
    for pair in unit:
        for name, (_, own) in pairs_by_metric(pair).items():
            if own.base is not NO_BASE:
                found.setdefault(name, []).append(own)
    return found


class StoppingRule:
    """Takes units (groups, or lone cases) in their random order, and says when to stop.

    It stops only for a regression of some metric, unless the settings allow an early pass. Then,
    once every metric's total holds and the floors are met, it wants only the open categories.
    What it decides depends on the order and the results alone, never on timing.
    """

    def __init__(
        self, units: Sequence[Sequence[Pair]], settings: Settings, repeats: tuple[int, int]
    ) -> None:
        """A case that the baseline lacks has `NO_BASE`. `repeats` are the base's and the new's."""
        self._early_pass, self._min_coverage = settings.early_pass, settings.min_coverage
        self._base_repeats, self._repeats = repeats
        self._largest = max(map(len, units))
        columns: defaultdict[str, list[list[Pair]]] = defaultdict(list)
        for unit in units:
            for name, pairs in _by_metric(unit).items():
                columns[name].append(pairs)
        self._metrics = {
            name: _MetricTests(own, settings, len(columns)) for name, own in columns.items()
        }
        # Shares from 0 to 1 are bet on as values from -1 to 1.
        self._coverage = Bets(2 * settings.min_coverage - 1) if settings.min_coverage else None
        self._accuracy = Bets(2 * settings.min_accuracy - 1) if settings.min_accuracy else None
        self._unseen = {pair.new.category for unit in units for pair in unit}
        self._totals_hold = self._to_the_end = False
        self.counted: list[Pair] = []
        self.sample: list[Pair] = []
        """The cases counted for the totals, which are a random sample of the suite."""
        self.outcome: Literal["regressed", "cleared"] | None = None

    @property
    def decided(self) -> bool:
        """Whether no further unit can change what is asked."""
        return self.outcome is not None or self._to_the_end

    def wants(self, unit: Sequence[Pair]) -> bool:
        if self._to_the_end or not self._totals_hold:
            return True
        return not self._open().isdisjoint(pair.new.category for pair in unit)

    def _open(self) -> set[str]:
        return self._unseen.union(*(metric.open for metric in self._metrics.values()))

    def add(self, unit: Sequence[Pair]) -> None:
        self.counted += unit
        self._unseen.difference_update(pair.new.category for pair in unit)
        metrics = self._metrics.values()
        own = [(self._metrics[n], p) for n, p in _by_metric(unit).items() if n in self._metrics]
        if not self._totals_hold:
            self._add_to_floors(unit)
            for metric, pairs in own:
                metric.add_to_total(pairs)
            if self._early_pass and all(metric.total.holds for metric in metrics):
                floors = filter(None, (self._coverage, self._accuracy))
                self._totals_hold = all(floor.wealth >= 1 / ALPHA for floor in floors)
        for metric, pairs in own:
            metric.add_to_categories(pairs, only_open=self._totals_hold)
        if any(metric.regressed for metric in metrics):
            self.outcome = "regressed"
        elif any(metric.needs_every_case for metric in metrics):
            self._to_the_end = True
        elif self._totals_hold and not self._open():
            if self._enough_scored():
                self.outcome = "cleared"
            else:
                self._to_the_end = True

    def _add_to_floors(self, unit: Sequence[Pair]) -> None:
        self.sample += unit
        rows, most = len(unit) * self._repeats, self._largest * self._repeats
        scored = sum(len(pair.new.scores) for pair in unit)
        if self._coverage:
            self._coverage.add(2 * scored / rows - 1, rows / most)
        if self._accuracy and scored:
            passed = sum(pair.new.passed for pair in unit)
            self._accuracy.add(2 * passed / scored - 1, scored / most)

    def _enough_scored(self) -> bool:
        """The last categories may have brought errors that the sample did not show."""
        scored = sum(len(pair.new.scores) for pair in self.counted)
        repeats = self._base_repeats, self._repeats
        return scored >= self._min_coverage * len(self.counted) * self._repeats and not any(
            unchecked_categories(metric.counted)
            or error_rises(
                [p for p in metric.counted if p.base.scores], repeats, _SUSPICIOUS_ERRORS
            )
            for metric in self._metrics.values()
        )

    def changes(self) -> dict[str, Changes]:
        """By metric, the total and the categories as they stood at the decision."""
        return {name: metric.changes() for name, metric in self._metrics.items()}
