"""Runs of one suite side by side, with ranks that claim no more than the tests prove."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import combinations, compress

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalkeel.analysis.columns import Indexes, Scores, members_by_category, units_of
from evalkeel.analysis.compare.pairing import pair_cases
from evalkeel.analysis.paired import ALPHA, Floats, SignFlipTest, adjust, sums_by
from evalkeel.analysis.results import CaseResult, RunResults
from evalkeel.record.tally import Mean

# That correction takes time as the fourth power of the number of models.
_MOST_FOR_DISCRETE_CORRECTION = 40
_FAR_FROM_PROOF = 3  # standard errors; a board of that size asks for about 4


class Score(msgspec.Struct, frozen=True):
    score: float | None
    ci95: list[float] | None


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    rank: int
    """One more than the number of entries that are proven better."""
    name: str
    """The model, with its version or run where that is needed to tell entries apart."""
    model: str
    model_version: str | None
    run_id: str
    timestamp: datetime
    score: float | None
    ci95: list[float] | None
    tied_with: list[str]
    """The names of the entries that are proven neither better nor worse."""
    categories: dict[str, Score]
    coverage: float
    latency_p50_s: float | None


class Leaderboard(msgspec.Struct, frozen=True, kw_only=True):
    suite: str
    cases: int
    weighted: bool
    weights: dict[str, float]
    """Each category's share of the score. Unless `weighted`, that is its share of the cases."""
    entries: list[Entry]
    """The highest score first."""
    left_out: dict[str, str] = {}
    """Why each of these runs is not ranked."""


def rank(runs: Sequence[RunResults], weights: Mapping[str, float] | None) -> Leaderboard:
    """The runs must hold the same cases, scored alike."""
    cases = runs[0].cases
    members, units = members_by_category(cases), units_of(cases)
    given = weights or {name: len(indexes) for name, indexes in members.items()}
    shares = {name: given.get(name, 0) / sum(given.values()) for name in members}
    tables = [Scores(_in_order_of(cases, run.cases)) for run in runs]
    scores = [
        _score(
            table.means(),
            _spread(shares, members, table.scored) if weights else table.scored,
            units,
        )
        for table in tables
    ]
    beats = _proven_better(tables, _spread(shares, members, np.ones(len(cases))), units)
    names = _names(runs)
    order = sorted(range(len(runs)), key=lambda index: -(scores[index].score or 0))
    entries = [
        Entry(
            rank=1 + sum((other, index) in beats for other in order),
            name=names[index],
            model=(run := runs[index]).meta.model_info.name,
            model_version=run.meta.model_version,
            run_id=run.meta.run_id,
            timestamp=run.meta.timestamp,
            score=scores[index].score,
            ci95=scores[index].ci95,
            tied_with=[
                names[other]
                for other in order
                if other != index and not {(index, other), (other, index)} & beats
            ],
            categories=_by_category(tables[index], members, units),
            coverage=run.coverage,
            latency_p50_s=run.calls.latency_p50_s,
        )
        for index in order
    ]
    return Leaderboard(
        suite=runs[0].meta.dataset_info.name,
        cases=len(cases),
        weighted=bool(weights),
        weights=shares,
        entries=entries,
    )


def _in_order_of(standard: Sequence[CaseResult], cases: Sequence[CaseResult]) -> list[CaseResult]:
    by_id = {pair.base.id: pair.new for pair in pair_cases(standard, cases).pairs}
    return [by_id[case.id] for case in standard]


def _spread(shares: Mapping[str, float], members: Mapping[str, Indexes], counted: Floats) -> Floats:
    """What each case weighs, where a category's share is spread over those that are counted."""
    weights = counted.copy()
    for name, indexes in members.items():
        weights[indexes] *= shares[name] / max(1, counted[indexes].sum())
    return weights


def _score(scores: Floats, weights: Floats, units: Indexes) -> Score:
    _, units = np.unique(units, return_inverse=True)
    totals, sizes = sums_by(units, weights * scores), sums_by(units, weights)
    sums = totals.sum(), sizes.sum(), totals @ totals, sizes @ sizes, totals @ sizes
    mean = Mean(*map(float, sums))
    return Score(mean.value(), mean.interval())


def _by_category(table: Scores, members: Mapping[str, Indexes], units: Indexes) -> dict[str, Score]:
    scores, scored = table.means(), table.scored
    return {name: _score(scores[own], scored[own], units[own]) for name, own in members.items()}


def _proven_better(
    tables: Sequence[Scores], weights: Floats, units: Indexes
) -> set[tuple[int, int]]:
    """(winner, loser), with a 5% chance that any of them is false."""
    duels = list(combinations(range(len(tables)), 2))
    differences = (
        sums_by(units, weights * tables[second].less(tables[first])) for first, second in duels
    )
    if len(tables) <= _MOST_FOR_DISCRETE_CORRECTION:
        tests = list(map(SignFlipTest, differences))
        p_values = np.reshape([(test.p_drop, test.p_rise) for test in tests], (-1, 2))
        proven = np.array(adjust(p_values.min(axis=1).tolist(), tests)) <= ALPHA
    else:
        p_values = np.array([_quick_p_values(each, ALPHA / len(duels)) for each in differences])
        proven = _holm(p_values.min(axis=1))
    return {
        (first, second) if p_drop < p_rise else (second, first)
        for (first, second), (p_drop, p_rise) in compress(zip(duels, p_values, strict=True), proven)
    }


def _quick_p_values(differences: Floats, surely: float) -> tuple[float, float]:
    """Of a drop and of a rise, and never too small. The exact test is kept for close calls."""
    z = differences.sum() / (math.sqrt(differences @ differences) or 1)
    if abs(z) < _FAR_FROM_PROOF:
        return 1.0, 1.0
    if (bound := math.exp(-(z**2) / 2)) <= surely:  # Hoeffding's
        return (bound, 1.0) if z < 0 else (1.0, bound)
    test = SignFlipTest(differences)
    return test.p_drop, test.p_rise


def _holm(p_values: Floats) -> NDArray[np.bool_]:
    order, proven = np.argsort(p_values), np.zeros(len(p_values), bool)
    proven[order] = np.logical_and.accumulate(
        p_values[order] * np.arange(len(order), 0, -1) <= ALPHA
    )
    return proven


def _names(runs: Sequence[RunResults]) -> list[str]:
    metas = [run.meta for run in runs]
    models = Counter(meta.model_info.name for meta in metas)
    versions = Counter((meta.model_info.name, meta.model_version) for meta in metas)
    names = []
    for meta in metas:
        name, version = meta.model_info.name, meta.model_version
        mark = version if version and versions[name, version] == 1 else meta.run_id
        names.append(name if models[name] == 1 else f"{name} ({mark})")
    return names
