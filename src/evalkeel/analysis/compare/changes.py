"""The verdict on paired cases, in total and for each category."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from evalkeel.analysis import paired
from evalkeel.analysis.columns import Indexes, Scores, members_by_category, units_of
from evalkeel.analysis.paired import ALPHA, CollapseTest, Floats, SignFlipTest
from evalkeel.analysis.pairing import ScoredPairs

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]

# The categories' share of false findings, against the total's. The two leave 0.75 of the 5% for a
# gate's early looks.
CATEGORY_SHARE = 0.7
# A category's drop that is too large to pass over, proven or not: half of its score and 10 points,
# or 20 points that would be proven if it were the only category.
_COLLAPSE, _LEAST_COLLAPSE, _STEEP = 0.5, 0.1, 0.2


class Change(msgspec.Struct, frozen=True, kw_only=True):
    verdict: Verdict = "inconclusive"
    delta: float | None = None
    """New minus base, on the paired cases."""
    ci95: tuple[float, float] | None = None
    p_value: float | None = None
    """Two-sided, for these cases alone."""
    adjusted_p_value: float | None = None
    """Corrected for there being several categories or metrics. The verdict rests on this one."""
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

    @property
    def suspect(self) -> bool:
        """Whether it fell far, although too few cases fell to prove it."""
        if self.verdict != "inconclusive" or self.delta is None:
            return False
        drop = 1e-9 - self.delta
        collapsed = drop >= max(_LEAST_COLLAPSE, _COLLAPSE * (self.base_score or 0))
        return collapsed or (drop >= _STEEP and (self.p_value or 0) <= 2 * ALPHA)


Changes = tuple[Change, dict[str, Change]]
"""The total's change, and each category's."""


class Differences(NamedTuple):
    """Paired cases as columns."""

    base: Floats
    new: Floats
    tested: Floats
    crossed: Floats
    """-1 from pass to fail, and 1 back."""
    units: Indexes

    @classmethod
    def of(cls, scored: ScoredPairs) -> "Differences":
        cases = [new for _, new in scored]
        before, after = Scores([base for base, _ in scored]), Scores(cases)
        crossed = np.fromiter((new.passes - base.passes for base, new in scored), float)
        return cls(before.means(), after.means(), after.less(before), crossed, units_of(cases))

    def only(self, indexes: Indexes) -> "Differences":
        base, new, tested, crossed = (column[indexes] for column in self[:4])
        _, units = np.unique(self.units[indexes], return_inverse=True)
        return Differences(base, new, tested, crossed, units)

    def tests(self) -> tuple[SignFlipTest, CollapseTest]:
        return paired.tests_of(self.tested, self.units)

    def change(self, p_value: float, adjusted: float, alpha: float, tolerance: float) -> Change:
        p_value = min(p_value, adjusted)  # a collapse may be proven where the signs prove nothing
        sizes = np.bincount(self.units).astype(float)
        totals = paired.sums_by(self.units, self.new - self.base)[sizes > 0]
        sizes = sizes[sizes > 0]
        means = totals / sizes
        delta = float(np.mean(self.new - self.base))
        low, high = paired.interval_for_test(means, sizes, p_value)
        proven = adjusted <= 2 * alpha and delta * self.tested.sum() > 0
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
            broken=int((self.crossed < 0).sum()),
            fixed=int((self.crossed > 0).sum()),
            base_score=round(float(self.base.mean()), 12),
            new_score=round(float(self.new.mean()), 12),
            detectable_drop=round(detectable, 6) if detectable <= self.base.mean() else None,
            unexcluded_drop=round(max(0.0, -low), 6),
            cases_needed=needed if verdict == "inconclusive" else None,
        )


def verdict_of(delta: float, *, proven: bool, lowest: float, tolerance: float) -> Verdict:
    if proven:
        return "regressed" if delta < 0 else "improved"
    return "unchanged" if lowest > -tolerance else "inconclusive"


def paired_changes(scored: ScoredPairs, tolerance: float, metrics: int = 1) -> Changes:
    """Test the total and each category of one metric, out of so many `metrics`.

    The metrics' totals together may find a false drop with chance `ALPHA`, and all their
    categories with a share of it.
    """
    if not scored:
        return Change(), {}
    members = members_by_category([new for _, new in scored])
    whole = Differences.of(scored)
    signs, collapse = whole.tests()

    def change(part: Differences, p_value: float, adjusted: float) -> Change:
        return part.change(p_value, min(1.0, metrics * adjusted), ALPHA, tolerance)

    if len(members) == 1:  # the total's signs are its own, so its share goes to the other test
        adjusted = _two_sided(whole, collapse.p_drop, collapse.p_rise)
        total = change(whole, signs.p_value, min(signs.p_value, adjusted))
        return total, dict.fromkeys(members, total)
    parts = [whole.only(indexes) for indexes in members.values()]
    tests = [part.tests() for part in parts]
    corrected = zip(members, parts, tests, *paired.adjust_categories(tests), strict=True)
    return change(whole, signs.p_value, signs.p_value), {
        name: change(part, own[0].p_value, _two_sided(part, drop, rise))
        for name, part, own, drop, rise in corrected
    }


def _two_sided(part: Differences, p_drop: float, p_rise: float) -> float:
    """A category's p-value for the way that it moved, on the scale of the total's."""
    return min(1.0, 2 * float(p_drop if part.tested.sum() < 0 else p_rise) / CATEGORY_SHARE)


def overall(total: Change, categories: dict[str, Change]) -> Verdict:
    """A category that regresses decides, even where the total holds. A suspect one leaves doubt."""
    if any(change.verdict == "regressed" for change in (total, *categories.values())):
        return "regressed"
    suspect = any(change.suspect for change in categories.values())
    return "inconclusive" if suspect else total.verdict
