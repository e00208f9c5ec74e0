"""The verdict on paired cases, in total and for each category."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from evalkeel.analysis import paired
from evalkeel.analysis.columns import Indexes, Scores, members_by_category, units_of
from evalkeel.analysis.paired import ALPHA, Floats, SignFlipTest
from evalkeel.analysis.pairing import Judged

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]

# The categories' share of false findings, against the total's. At 1 the two would spend nearly all
# of 5%, with nothing to spare for units that are not quite independent.
CATEGORY_SHARE = 0.7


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


class Differences(NamedTuple):
    """Paired cases as columns."""

    base: Floats
    new: Floats
    tested: Floats
    crossed: Floats
    """-1 from pass to fail, and 1 back."""
    units: Indexes

    @classmethod
    def of(cls, judged: Judged) -> "Differences":
        cases = [new for _, new in judged]
        before, after = Scores([base for base, _ in judged]), Scores(cases)
        crossed = np.fromiter((new.passes - base.passes for base, new in judged), float)
        return cls(before.means(), after.means(), after.less(before), crossed, units_of(cases))

    def only(self, indexes: Indexes) -> "Differences":
        base, new, tested, crossed = (column[indexes] for column in self[:4])
        _, units = np.unique(self.units[indexes], return_inverse=True)
        return Differences(base, new, tested, crossed, units)

    def test(self) -> SignFlipTest:
        return SignFlipTest(paired.sums_by(self.units, self.tested))

    def change(self, p_value: float, adjusted: float, alpha: float, tolerance: float) -> Change:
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


def judge(
    judged: Judged, tolerance: float, alpha: float = ALPHA
) -> tuple[Change, dict[str, Change]]:
    """The total's own change, and each category's.

    The total may find a false drop with chance `alpha`, and all the categories with a share of it.
    """
    if not judged:
        return Change(), {}
    members = members_by_category([new for _, new in judged])
    whole = Differences.of(judged)
    p_value = whole.test().p_value
    total = whole.change(p_value, p_value, alpha, tolerance)
    if len(members) == 1:
        return total, dict.fromkeys(members, total)
    parts = {name: whole.only(indexes) for name, indexes in members.items()}
    tests = [part.test() for part in parts.values()]
    drops = paired.adjust([test.p_drop for test in tests], tests)
    rises = paired.adjust([test.p_rise for test in tests], tests)
    adjusted = np.minimum(1.0, 2 * np.minimum(drops, rises) / CATEGORY_SHARE).tolist()
    return total, {
        name: part.change(test.p_value, p_value, alpha, tolerance)
        for (name, part), test, p_value in zip(parts.items(), tests, adjusted, strict=True)
    }


def overall(total: Change, categories: dict[str, Change]) -> Verdict:
    """A category that regresses decides, even where the total holds."""
    fallen = any(change.verdict == "regressed" for change in categories.values())
    return "regressed" if fallen else total.verdict
