"""The verdict on paired cases, in total and for each category."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalkeel.analysis import paired
from evalkeel.analysis.paired import ALPHA, Floats, SignFlipTest
from evalkeel.analysis.pairing import Judged
from evalkeel.analysis.results import CaseResult

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]

# The categories' share of false findings, against the total's. At 1 the two would spend nearly all
# of 5%, with nothing to spare for units that are not quite independent.
_CATEGORY_SHARE = 0.7


class Change(msgspec.Struct, frozen=True, kw_only=True):
    verdict: Verdict = "inconclusive"
    delta: float | None = None
    """New minus base, on the paired cases."""
    ci95: tuple[float, float] | None = None
    p_value: float | None = None
    """Two-sided, for these cases alone."""
    adjusted_p_value: float | None = None
    """A category's is corrected for there being several. The verdict rests on this one."""
    paired: int = 0
    broken: int = 0
    """Cases that passed and now fail. With repeats, a case passes if most of them do."""
    fixed: int = 0
    base_score: float | None = None
    new_score: float | None = None
    detectable_drop: float | None = None
    """The smallest drop that these cases would prove four times in five; None if there is none."""
    unexcluded_drop: float | None = None
    """The largest drop within the interval."""
    cases_needed: int | None = None
    """If inconclusive: about how many cases in all would settle it."""


class Differences:
    """Paired cases as columns, and the independent units that they form: groups or lone cases."""

    def __init__(self, columns: Floats, units: NDArray[np.intp]) -> None:
        self._columns, self._units = columns, units
        self.base, self.new, self._even, self._crossed = columns.T

    @classmethod
    def of(cls, judged: Judged) -> "Differences":
        columns: Any = np.fromiter(map(_columns, judged), np.dtype((float, 4)), len(judged))
        first: dict[str, int] = {}
        units = [
            index if new.group is None else first.setdefault(new.group, index)
            for index, (_, new) in enumerate(judged)
        ]
        return cls(columns, np.array(units, np.intp))

    def only(self, indexes: Sequence[int]) -> "Differences":
        _, units = np.unique(self._units[indexes], return_inverse=True)
        return Differences(self._columns[indexes], units)

    def test(self, weights: Floats | float = 1.0) -> SignFlipTest:
        return SignFlipTest(paired.sums_by(self._units, self._even * weights))

    def change(self, p_value: float, adjusted: float, alpha: float, tolerance: float) -> Change:
        sizes = np.bincount(self._units).astype(float)
        used = sizes > 0
        means, sizes = (
            np.bincount(self._units, self.new - self.base)[used] / sizes[used],
            sizes[used],
        )
        delta = float(np.mean(self.new - self.base))
        low, high = paired.interval(means, sizes)
        if p_value > 2 * ALPHA:  # the exact test has the last word on zero
            low, high = min(low, 0.0), max(high, 0.0)
        proven = adjusted <= 2 * alpha and delta * self._even.sum() > 0
        verdict = verdict_of(delta, proven=proven, lowest=low, tolerance=tolerance)
        detectable = paired.detectable_drop(means, sizes)
        needed = paired.cases_to_settle(means, sizes, tolerance)
        return Change(
            verdict=verdict,
            delta=round(delta, 12),
            ci95=(round(low, 6), round(high, 6)),
            p_value=p_value,
            adjusted_p_value=adjusted,
            paired=len(self.base),
            broken=int((self._crossed < 0).sum()),
            fixed=int((self._crossed > 0).sum()),
            base_score=round(float(self.base.mean()), 12),
            new_score=round(float(self.new.mean()), 12),
            detectable_drop=round(detectable, 6) if detectable <= self.base.mean() else None,
            unexcluded_drop=round(max(0.0, -low), 6),
            cases_needed=needed if verdict == "inconclusive" else None,
        )


def _columns(pair: tuple[CaseResult, CaseResult]) -> tuple[float, float, float, int]:
    base, new = pair
    before, after = base.score, new.score
    even = after - before
    if len(base.scores) != len(new.scores):
        # A mean of five less a mean of one is skewed even if nothing changed, and would mislead
        # the test. It gets as many repeats from each side.
        shared = min(len(base.scores), len(new.scores))
        even = (sum(new.scores[:shared]) - sum(base.scores[:shared])) / shared
    return before, after, even, new.passes - base.passes


def verdict_of(delta: float, *, proven: bool, lowest: float, tolerance: float) -> Verdict:
    if proven:
        return "regressed" if delta < 0 else "improved"
    return "unchanged" if lowest > -tolerance else "inconclusive"


def judge(
    judged: Judged, tolerance: float, alpha: float = ALPHA
) -> tuple[Change, dict[str, Change]]:
    """The total's own change, and each category's.

    The total may find a false drop with chance `alpha`, and all the categories with a share of it.
    """
    if not judged:
        return Change(), {}
    members: defaultdict[str, list[int]] = defaultdict(list)
    for index, (_, new) in enumerate(judged):
        members[new.category].append(index)
    whole = Differences.of(judged)
    p_value = whole.test().p_value
    total = whole.change(p_value, p_value, alpha, tolerance)
    if len(members) == 1:
        return total, dict.fromkeys(members, total)
    parts = {name: whole.only(members[name]) for name in sorted(members)}
    tests = [part.test() for part in parts.values()]
    drops = paired.adjust([test.p_drop for test in tests], tests)
    rises = paired.adjust([test.p_rise for test in tests], tests)
    adjusted = np.minimum(1.0, 2 * np.minimum(drops, rises) / _CATEGORY_SHARE).tolist()
    return total, {
        name: part.change(test.p_value, p_value, alpha, tolerance)
        for (name, part), test, p_value in zip(parts.items(), tests, adjusted, strict=True)
    }


def overall(total: Change, categories: dict[str, Change]) -> Verdict:
    """A category that regresses decides, even where the total holds."""
    fallen = any(change.verdict == "regressed" for change in categories.values())
    return "regressed" if fallen else total.verdict
