"""Which run's answers a judge prefers, how surely, and how far length explains it."""

import heapq
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from evalkeel.analysis import paired
from evalkeel.analysis.columns import members_by_category, units_of
from evalkeel.analysis.compare.changes import CATEGORY_SHARE, Verdict, verdict_of
from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.analysis.paired import ALPHA, SignFlipTest
from evalkeel.analysis.results import CaseResult

# A judge that tosses a coin flips on half of the pairs, and its ties show nothing.
MOST_FLIPS = 0.5
# Answers within a tenth of each other are of one length.
_LONGER = 1.1
_FEWEST_OF_A_LENGTH = 5


class Judgement(msgspec.Struct, frozen=True, kw_only=True):
    """One answer of each run to one case."""

    base: str
    new: str
    votes: tuple[int, ...] = ()
    """1 for the new answer, -1 for the base's, 0 for a tie: with the base's shown first, and then
    second. There is one vote where no judge was needed, and none after an error."""
    reasons: tuple[str, ...] = ()
    error: str | None = None

    @property
    def flipped(self) -> bool:
        return len(set(self.votes)) > 1

    @property
    def outcome(self) -> int:
        return 0 if self.flipped else self.votes[0]


class JudgedCase(NamedTuple):
    case: CaseResult
    question: str
    judgements: list[Judgement]
    """One for each repeat that both runs answered."""

    @property
    def judged(self) -> bool:
        return bool(self.judgements) and all(each.votes for each in self.judgements)

    @property
    def margin(self) -> float:
        return fmean(each.outcome for each in self.judgements)

    @property
    def outcome(self) -> int:
        return (self.margin > 0) - (self.margin < 0)

    @property
    def lengths(self) -> tuple[float, float]:
        pairs = self.judgements
        return fmean(len(each.base) for each in pairs), fmean(len(each.new) for each in pairs)

    @property
    def longer(self) -> int:
        """1 if the new answers are longer, -1 if the base's are, and 0 if neither."""
        base, new = self.lengths
        return (new > _LONGER * base) - (base > _LONGER * new)


class Tally(msgspec.Struct, frozen=True, kw_only=True):
    """Cases, from the new run's side."""

    verdict: Verdict = "inconclusive"
    wins: int = 0
    ties: int = 0
    losses: int = 0
    unjudged: int = 0
    win_rate: float | None = None
    """A tie counts as half, so 0.5 is level."""
    ci95: tuple[float, float] | None = None
    p_value: float | None = None
    """Two-sided. A category's is corrected for there being several."""


class Length(msgspec.Struct, frozen=True, kw_only=True):
    base_characters: float
    new_characters: float
    decided: int
    """Cases with a winner, in which one answer is longer."""
    longer_won: int
    adjusted_win_rate: float | None
    """If the new answer were the longer one as often as the shorter. None if too few are either."""


class PreferredCase(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    category: str
    prompt: str
    base: str
    new: str
    reason: str
    """From the order in which answer A is the base's, and answer B the new run's."""


class Spending(msgspec.Struct, frozen=True, kw_only=True):
    calls: int
    reused: int
    """Judgements that an earlier command paid for."""
    cost: float | None


class Preference(Tally, frozen=True, kw_only=True):
    """The figures are the total's. The verdict takes in the categories too."""

    criterion: str
    judge: str
    total_verdict: Verdict
    categories: dict[str, Tally]
    judged_pairs: int
    """Pairs of answers on which the judge gave a verdict in both orders."""
    order_flips: int
    """Those of them in which the two verdicts differ."""
    identical: int
    length: Length | None
    incomplete: str | None
    errors: dict[str, str]
    """Why a case is unjudged, by id, for the first few."""
    lost_cases: list[PreferredCase]
    won_cases: list[PreferredCase]
    spending: Spending

    @property
    def erratic(self) -> bool:
        return self.order_flips >= MOST_FLIPS * self.judged_pairs > 0


class ScoresAlone(msgspec.Struct, frozen=True):
    """What the comparison would have said without a preference."""

    verdict: Verdict
    incomplete: str | None
    summary: dict[str, str]


class PreferenceComparison(Comparison, frozen=True, kw_only=True):
    """Its `verdict`, `incomplete` and `summary` take in both the scores and the preference."""

    preference: Preference
    scores: ScoresAlone

    @classmethod
    def of(cls, scores: Comparison, preference: Preference) -> "PreferenceComparison":
        verdicts = {preference.verdict} | ({scores.verdict} if scores_tell(scores) else set())
        worst_first: tuple[Verdict, ...] = ("regressed", "inconclusive", "improved", "unchanged")
        both = replace(
            scores,
            verdict=next(verdict for verdict in worst_first if verdict in verdicts),
            incomplete=preference.incomplete or scores.incomplete,
        )
        alone = ScoresAlone(scores.verdict, scores.incomplete, scores.summary)
        return cls(**asdict(both), preference=preference, scores=alone)

    def of_scores(self) -> Comparison:
        fields = {name: getattr(self, name) for name in Comparison.__struct_fields__}
        return Comparison(**fields | asdict(self.scores))


def scores_tell(scores: Comparison) -> bool:
    """False where all answers of both runs have full marks, as open answers do."""
    full = scores.base.mean_score == scores.new.mean_score == 1
    return not full or bool(scores.exit_status() or scores.limits)


def weigh(
    cases: Sequence[JudgedCase],
    *,
    criterion: str,
    judge: str,
    spending: Spending,
    stopped: str | None,
    tolerance: float,
    min_coverage: float,
    examples: int,
) -> Preference:
    """`stopped` is what kept the judge from being asked about all of the cases."""
    total, categories = _tallies(cases, tolerance)
    judged = [case for case in cases if case.judged]
    pairs = [each for case in cases for each in case.judgements]
    errors = {case.case.id: _error(case) for case in cases if not case.judged}
    worse = {name for name, tally in categories.items() if tally.verdict == "regressed"}
    found = Preference(
        **asdict(total),
        criterion=criterion,
        judge=judge,
        total_verdict=total.verdict,
        categories=categories,
        judged_pairs=sum(len(each.votes) == 2 for each in pairs),
        order_flips=sum(each.flipped for each in pairs),
        identical=sum(each.base == each.new for each in pairs),
        length=_length(judged) if judged else None,
        incomplete=_why_incomplete(len(cases), errors, categories, stopped, min_coverage),
        errors=dict(list(errors.items())[:examples]),
        lost_cases=_clearest(judged, -1, examples, worse),
        won_cases=_clearest(judged, 1, examples, set()),
        spending=spending,
    )

    def doubted(verdict: Verdict) -> Verdict:
        in_doubt = found.incomplete or (found.erratic and verdict == "unchanged")
        return "inconclusive" if in_doubt and verdict != "regressed" else verdict

    return replace(
        found,
        verdict="regressed" if worse else doubted(total.verdict),
        total_verdict=doubted(total.verdict),
        categories={n: replace(own, verdict=doubted(own.verdict)) for n, own in categories.items()},
    )


def _tallies(cases: Sequence[JudgedCase], tolerance: float) -> tuple[Tally, dict[str, Tally]]:
    whole = _Outcomes(cases)
    total = whole.tally(whole.test.p_value, tolerance)
    members = members_by_category([each.case for each in cases]) if cases else {}
    if len(members) <= 1:
        return total, dict.fromkeys(members, total)
    parts = [_Outcomes([cases[index] for index in own]) for own in members.values()]
    corrected = np.minimum(*paired.adjust_categories([[part.test] for part in parts]))
    return total, {
        name: part.tally(min(1.0, 2 * float(p_value) / CATEGORY_SHARE), tolerance)
        for name, part, p_value in zip(members, parts, corrected, strict=True)
    }


class _Outcomes:
    """Cases of one group count as one unit. Only signs are tested: the other test of scores takes
    a fall to have a chance of 1/4 at most, and a loss may have one of 1/2."""

    def __init__(self, cases: Sequence[JudgedCase]) -> None:
        judged = [each for each in cases if each.judged]
        self._unjudged = len(cases) - len(judged)
        self._counts = Counter(outcomes := [each.outcome for each in judged])
        units = units_of([each.case for each in judged]) if judged else np.zeros(0, np.intp)
        units = np.unique(units, return_inverse=True)[1]
        self._sums = paired.sums_by(units, np.array(outcomes, float))
        self._sizes = np.bincount(units).astype(float)
        self.test = SignFlipTest(self._sums)

    def tally(self, p_value: float, tolerance: float) -> Tally:
        if not self._counts:
            return Tally(unjudged=self._unjudged)
        net = float(self._sums.sum() / self._sizes.sum())
        means = self._sums / self._sizes
        low, high = paired.interval_for_test(means, self._sizes, self.test.p_value)
        proven = p_value <= 2 * ALPHA
        return Tally(
            verdict=verdict_of(net, proven=proven, lowest=low / 2, tolerance=tolerance),
            wins=self._counts[1],
            ties=self._counts[0],
            losses=self._counts[-1],
            unjudged=self._unjudged,
            win_rate=_win_rate(net),
            ci95=(_win_rate(low), _win_rate(high)),
            p_value=p_value,
        )


def _win_rate(net: float) -> float:
    return round((1 + net) / 2, 6)


def _length(cases: Sequence[JudgedCase]) -> Length:
    longer, shorter, level = ([c.outcome for c in cases if c.longer == way] for way in (1, -1, 0))
    adjusted = None
    if min(len(longer), len(shorter)) >= _FEWEST_OF_A_LENGTH:
        balanced = (fmean(longer) + fmean(shorter)) / 2 * (len(longer) + len(shorter))
        adjusted = _win_rate((balanced + sum(level)) / len(cases))
    return Length(
        base_characters=round(fmean(case.lengths[0] for case in cases), 1),
        new_characters=round(fmean(case.lengths[1] for case in cases), 1),
        decided=sum(map(abs, longer + shorter)),
        longer_won=longer.count(1) + shorter.count(-1),
        adjusted_win_rate=adjusted,
    )


def _error(case: JudgedCase) -> str:
    errors = (each.error for each in case.judgements if each.error)
    return next(errors, "one of the runs has no answer")


def _why_incomplete(
    cases: int,
    errors: dict[str, str],
    categories: dict[str, Tally],
    stopped: str | None,
    min_coverage: float,
) -> str | None:
    judged = cases - len(errors)
    if stopped:
        return (
            f"the judge stopped after {judged} of {cases} cases: {stopped.rstrip('.')}. "
            "When that is mended, repeat the command to judge the rest."
        )
    if not errors:
        return None if cases else "the runs have no case in common."
    commonest = f"The commonest error: {Counter(errors.values()).most_common(1)[0][0]}"
    if not judged or judged / cases < min_coverage:
        floor = f"the floor is {min_coverage:.0%}"
        return f"only {judged} of {cases} cases are judged, and {floor}. {commonest}"
    for name, tally in categories.items():
        if tally.unjudged > max(1, tally.wins + tally.ties + tally.losses):
            return f"most cases of the category '{name}' are not judged. {commonest}"
    return None


def _clearest(
    cases: Sequence[JudgedCase], sign: int, most: int, decisive: set[str]
) -> list[PreferredCase]:
    """First those of a category that decided, then those that held in the most repeats, and then
    those that length does not explain."""

    def clarity(each: JudgedCase) -> tuple[bool, float, int]:
        return each.case.category in decisive, abs(each.margin), -sign * each.longer

    return [
        PreferredCase(
            id=each.case.id,
            category=each.case.category,
            prompt=each.question,
            base=shown.base,
            new=shown.new,
            reason=shown.reasons[0] if shown.reasons else "",
        )
        for each in heapq.nlargest(most, (c for c in cases if c.outcome == sign), key=clarity)
        for shown in [next(pair for pair in each.judgements if pair.outcome == sign)]
    ]
