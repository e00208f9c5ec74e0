"""Running sums over cases, and the mean and interval that they give."""

import math
from typing import TypedDict

import msgspec

Z95 = 1.959963984540054
_DIGITS = 12  # sums in another order must give the same report


class Figures(TypedDict):
    total_samples: int
    failed_samples: int
    coverage: float
    cases: int
    mean_score: float | None
    ci95: list[float] | None
    accuracy: float | None
    accuracy_ci95: list[float] | None
    accuracy_bounds: list[float]
    """What the accuracy would be if every unscored row failed, and if every one passed."""
    unsure: int
    """Scored rows that a rule could not settle."""
    unsettled: int
    """Those of them that no judge settled either."""
    accuracy_range: list[float] | None
    """What `accuracy` would be if every unsettled row were wrong, and if every one were right."""


class Mean(msgspec.Struct, gc=False):
    """A weighted mean of values in 0..1. Each independent unit brings a total and a weight."""

    total: float = 0.0
    weight: float = 0.0
    total_squares: float = 0.0
    weight_squares: float = 0.0
    products: float = 0.0

    def add(self, total: float, weight: float) -> None:
        self.total += total
        self.weight += weight
        self.total_squares += total * total
        self.weight_squares += weight * weight
        self.products += total * weight

    def merge(self, other: "Mean") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def value(self) -> float | None:
        return round(self.total / self.weight, _DIGITS) if self.weight else None

    def interval(self) -> list[float] | None:
        """Wilson's interval, on as many trials as would give the spread that the units show.

        For one pass or fail per unit that is Wilson's own. Both spreads get Wilson's
        pseudo-observations, so a few equal graded scores do not look like certainty.
        """
        if not self.weight:
            return None
        mean = min(1.0, self.total / self.weight)
        units = self.weight**2 / self.weight_squares
        residuals = self.total_squares - 2 * mean * self.products + mean**2 * self.weight_squares
        spread = max(0.0, residuals) * (units / self.weight) ** 2
        prior = Z95**2 / 4
        return wilson(mean, units * (units * mean * (1 - mean) + prior) / (spread + prior))


def wilson(share: float, trials: float, z: float = Z95) -> list[float]:
    centre = share + z**2 / (2 * trials)
    reach = z * math.sqrt(share * (1 - share) / trials + z**2 / (4 * trials**2))
    bounds = ((centre + side * reach) / (1 + z**2 / trials) for side in (-1, 1))
    return [round(min(1.0, max(0.0, bound)), _DIGITS) for bound in bounds]


class Doubt(msgspec.Struct, gc=False):
    """Counts of the scored rows that a rule was unsure of."""

    unsure: int = 0
    unsettled: int = 0
    may_fail: int = 0
    """Rows that passed on a guess."""
    may_pass: int = 0
    """Rows that failed on nothing but a guess."""

    def merge(self, other: "Doubt") -> None:
        self.unsure += other.unsure
        self.unsettled += other.unsettled
        self.may_fail += other.may_fail
        self.may_pass += other.may_pass


class Tally:
    """Cases, with their repeats averaged first. A case, or its group, is the independent unit."""

    def __init__(self) -> None:
        self.cases = self.rows = self.scored = self.passed = 0
        self.doubt = Doubt()
        self._score = Mean()
        self._accuracy = Mean()
        self._groups: dict[str, list[float]] = {}

    def add_case(
        self, rows: int, scored: int, passed: int, score_sum: float, group: str | None
    ) -> None:
        self.cases += 1
        self.rows += rows
        self.scored += scored
        self.passed += passed
        if not scored:
            return
        if group is None:
            self._score.add(score_sum / scored, 1)
            self._accuracy.add(passed, scored)
        else:
            self._add_to_group(group, [score_sum / scored, 1, passed, scored])

    def _add_to_group(self, group: str, sums: list[float]) -> None:
        before = self._groups.get(group, [0.0] * 4)
        self._groups[group] = [a + b for a, b in zip(before, sums, strict=True)]

    def merge(self, other: "Tally") -> None:
        self.cases += other.cases
        self.rows += other.rows
        self.scored += other.scored
        self.passed += other.passed
        self.doubt.merge(other.doubt)
        self._score.merge(other._score)
        self._accuracy.merge(other._accuracy)
        for group, sums in other._groups.items():
            self._add_to_group(group, sums)

    def figures(self) -> Figures:
        score, accuracy = Mean(), Mean()
        score.merge(self._score)
        accuracy.merge(self._accuracy)
        for score_sum, cases, passed, scored in self._groups.values():
            score.add(score_sum, cases)
            accuracy.add(passed, scored)
        rows, unscored = self.rows or 1, self.rows - self.scored
        fewest, most = self.passed - self.doubt.may_fail, self.passed + self.doubt.may_pass
        return Figures(
            total_samples=self.rows,
            failed_samples=unscored,
            coverage=self.scored / rows,
            cases=self.cases,
            mean_score=score.value(),
            ci95=score.interval(),
            accuracy=self.passed / self.scored if self.scored else None,
            accuracy_ci95=accuracy.interval(),
            accuracy_bounds=[self.passed / rows, (self.passed + unscored) / rows],
            unsure=self.doubt.unsure,
            unsettled=self.doubt.unsettled,
            accuracy_range=[fewest / self.scored, most / self.scored] if self.scored else None,
        )
