"""The test and the interval for paired differences of scores, each from -1 to 1."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evalkeel.record.tally import Z95

Floats = NDArray[np.float64]

ALPHA = 0.025
"""The chance of a false finding in one direction: each end of a 95% interval."""

FEW_UNITS = 12
"""The most that `CollapseTest` takes. With more, the signs alone prove about as much."""

# Sizes are rounded to this many steps of the largest. Both have many divisors, so that the
# halves, thirds and fifths which repeats give stay whole.
_FINE_STEPS, _COARSE_STEPS, _MOST_FOR_FINE = 2520, 120, 24
_MOST_ADDITIONS = 10_000_000
_FEWEST_TO_PROVE = 6  # that all fall; five do so by chance more often than ALPHA
_Z_POWER_80 = 0.8416212335729143


class SignFlipTest:
    """If nothing changed, each difference was as likely to have the opposite sign.

    That holds however skewed the scores are. For pass and fail it is McNemar's exact test.
    """

    def __init__(self, differences: Floats) -> None:
        moved = differences[np.abs(differences) > 1e-12]
        sizes = _whole_sizes(np.abs(moved))
        chances = _chances_of_sums(sizes)
        self.levels: Floats = np.minimum(1.0, np.cumsum(chances))
        """Every one-sided p-value that these sizes could give."""
        self.p_drop = float(self.levels[sizes[moved > 0].sum()])
        self.p_rise = float(self.levels[sizes[moved < 0].sum()])

    @property
    def p_value(self) -> float:
        return min(1.0, 2 * min(self.p_drop, self.p_rise))


class CollapseTest:
    """An unconditional exact test of a few units, in which those that held still count too.

    To fall by more than a half, a unit must score above 1/2 and then below. If nothing changed,
    that has a chance of p(1 - p), at most 1/4, and so has a rise. At worst, then, each unit is two
    coins, and five falls of five have a chance near 1/1024, where the signs alone give 1/32.
    """

    def __init__(self, means: Floats) -> None:
        units = len(means)
        falls, rises = int((means < -0.5 - 1e-9).sum()), int((means > 0.5 + 1e-9).sum())
        self.levels: Floats = np.ones(1)
        self.p_drop = self.p_rise = 1.0
        # The chances are given that some unit moved, so a quiet category costs the others nothing.
        if units <= FEW_UNITS and falls + rises:
            tail = np.cumsum(_chances_of_sums(np.ones(2 * units, np.int64))) / (1 - 0.5**units)
            tail[max(0, units - 1) :] = 1.0  # one net fall shows nothing, given that one moved
            self.levels = tail
            self.p_drop = float(tail[units - falls + rises])
            self.p_rise = float(tail[units + falls - rises])


Test = SignFlipTest | CollapseTest


def tests_of(differences: Floats, units: NDArray[np.intp]) -> tuple[SignFlipTest, CollapseTest]:
    """Both tests of some cases' differences. `units` numbers the independent unit of each."""
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    sums = sums_by(units, differences)
    return SignFlipTest(sums), CollapseTest(sums / sizes)


def _whole_sizes(sizes: Floats) -> NDArray[np.int64]:
    """Rounding does not look at signs, so the test of the rounded sizes is still exact."""
    if not sizes.size:
        return np.zeros(0, np.int64)
    steps = _FINE_STEPS if sizes.size <= _MOST_FOR_FINE else _COARSE_STEPS
    whole = np.maximum(1, np.rint(sizes * (steps / sizes.max()))).astype(np.int64)
    reduced: NDArray[np.int64] = whole // np.gcd.reduce(whole)
    return reduced


def _chances_of_sums(sizes: NDArray[np.int64]) -> Floats:
    """The distribution of the sum of the sizes, where each is in it on the toss of a coin."""
    total = int(sizes.sum())
    if total == sizes.size:  # all equal: binomial
        heads = np.arange(1, total + 1)
        ways = np.concatenate(([0.0], np.cumsum(np.log((total + 1 - heads) / heads))))
        return np.exp(ways - total * math.log(2))
    if total * sizes.size > _MOST_ADDITIONS:  # hundreds of bounded terms: normal
        variance = float(sizes @ sizes) / 4
        density = np.exp(-((np.arange(total + 1) - total / 2) ** 2) / (2 * variance))
        return density / math.sqrt(2 * math.pi * variance)
    chances = np.zeros(total + 1)
    chances[0], reach = 1.0, 1
    for size in np.sort(sizes).tolist():
        chances[:reach] /= 2
        chances[size : size + reach] += chances[:reach]
        reach += size
    return chances


def adjust(p_values: Sequence[float], tests: Sequence[Test]) -> list[float]:
    """Holm's correction, where each test is charged only what it could really spend.

    A category in which two cases moved can never give a small p-value, so it costs the others
    nothing. This is the step-down form of the discrete Bonferroni bound.
    """
    order = np.argsort(p_values)
    ascending = np.asarray(p_values)[order]
    spent = np.zeros(len(order))
    for rank, index in enumerate(order):
        levels = tests[index].levels
        reached = np.searchsorted(levels, ascending[: rank + 1] * (1 + 1e-9), side="right")
        spent[: rank + 1] += np.where(reached > 0, levels[reached - 1], 0.0)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(spent))
    return adjusted.tolist()


def adjust_categories(categories: Sequence[Sequence[Test]]) -> tuple[Floats, Floats]:
    """Each category's one-sided p-values of a drop and of a rise, corrected for all the tests."""
    tests = [test for own in categories for test in own]
    drops = adjust([test.p_drop for test in tests], tests)
    rises = adjust([test.p_rise for test in tests], tests)
    least = np.reshape([drops, rises], (2, len(categories), -1)).min(axis=2)
    return least[0], least[1]


def sums_by(index: NDArray[np.intp], values: Floats) -> Floats:
    return np.bincount(index, values).astype(float, copy=False)


def interval(differences: Floats, weights: Floats) -> tuple[float, float]:
    """The 95% score interval for the weighted mean. For pass and fail it is Tango's.

    Each end is judged by the variance of the likeliest distribution with that mean, which may
    hold full drops or rises that the sample lacks. So ten equal cases do not look like certainty.
    """
    values, index = np.unique(differences, return_inverse=True)
    mass, square = sums_by(index, weights), sums_by(index, weights**2)
    return _lower_end(values, mass, square), -_lower_end(-values, mass, square)


def interval_for_test(differences: Floats, weights: Floats, p_value: float) -> tuple[float, float]:
    """`interval`, except that the exact test has the last word on zero.

    Small graded changes that all go one way are proven long before rare full ones are ruled out.
    The end nearer to zero is then Student's.
    """
    low, high = interval(differences, weights)
    if p_value > 2 * ALPHA:
        return min(low, 0.0), max(high, 0.0)
    if low > 0 or high < 0:
        return low, high
    shares, units = weights / weights.sum(), len(weights)
    mean = float(shares @ differences)
    error = math.sqrt(shares**2 @ (differences - mean) ** 2 * units / (units - 1))
    reach = error * Z95 * (1 + 1.25 / (units - 2))  # within 0.5% of Student's t from six units
    return (low, min(0.0, mean + reach)) if mean < 0 else (max(0.0, mean - reach), high)


def _lower_end(values: Floats, mass: Floats, square: Floats) -> float:
    total = mass.sum()
    mean = float(values @ mass / total)
    # A full drop with next to no weight. It gains some only where the data can go no lower.
    weight = np.append(square / mass, square.sum() / total)
    values, mass = np.append(values, -1.0), np.append(mass, 1e-9)
    low, high, end = 0.0, 50.0, mean
    for _ in range(26):
        middle = (low + high) / 2
        tilted = mass / (1 + values - values * math.exp(-middle))
        tilted /= tilted.sum()
        end = float(tilted @ values)
        variance = (tilted * weight) @ (values - end) ** 2 / total
        if (mean - end) ** 2 > Z95**2 * variance + 1e-18:
            high = middle
        else:
            low = middle
    return max(-1.0, end)


def detectable_drop(differences: Floats, weights: Floats) -> float:
    """The smallest drop that would be proven four times in five, if it came from cases breaking."""
    spread = weights**2 * differences**2
    # What moved both ways is noise. What moved one way only is the change itself.
    noise = 2 * min(spread[differences < 0].sum(), spread[differences > 0].sum())
    reach = (Z95 + _Z_POWER_80) ** 2 / weights.sum() ** 2
    half = reach * (weights @ weights) / 2
    return float(half + math.sqrt(half**2 + reach * noise))


def cases_to_settle(differences: Floats, weights: Floats, tolerance: float) -> int | None:
    """How many cases like these would prove the drop, or rule out one beyond the tolerance."""
    cases = weights.sum()
    mean = differences @ weights / cases
    if (gap := max(mean + tolerance, -mean)) <= 1e-9:
        return None
    variance = weights**2 @ ((differences - mean) ** 2 + gap) / cases
    needed = max(Z95**2 * variance / gap**2, 1.2 * cases, _FEWEST_TO_PROVE)
    unit = 10 ** max(0, math.floor(math.log10(needed)) - 1)  # two digits are all that it has
    return int(math.ceil(needed / unit) * unit)
