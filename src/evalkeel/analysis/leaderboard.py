"""Runs of one suite side by side, with ranks that claim no more than the tests prove."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import combinations

import msgspec
import numpy as np

from evalkeel.analysis.changes import Differences
from evalkeel.analysis.paired import ALPHA, adjust
from evalkeel.analysis.pairing import judged_of, pair_cases
from evalkeel.analysis.results import CaseResult, RunResults
from evalkeel.run.tally import Mean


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
    sizes = Counter(case.category for case in runs[0].cases)
    given = weights or sizes
    shares = {name: given.get(name, 0) / sum(given.values()) for name in sorted(sizes)}
    case_weights = [_case_weights(run.cases, shares if weights else None) for run in runs]
    scores = [_score(run.cases, own) for run, own in zip(runs, case_weights, strict=True)]
    beats = _proven_better(runs, {name: shares[name] / sizes[name] for name in sizes})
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
            categories=_by_category(run.cases),
            coverage=run.coverage,
            latency_p50_s=run.calls.latency_p50_s,
        )
        for index in order
    ]
    return Leaderboard(
        suite=runs[0].meta.dataset_info.name,
        cases=len(runs[0].cases),
        weighted=bool(weights),
        weights=shares,
        entries=entries,
    )


def _case_weights(
    cases: Sequence[CaseResult], shares: Mapping[str, float] | None
) -> dict[str, float]:
    """What one scored case of each category weighs."""
    scored = Counter(case.category for case in cases if case.scores)
    return {name: shares[name] / size if shares else 1.0 for name, size in scored.items()}


def _score(cases: Sequence[CaseResult], weights: Mapping[str, float]) -> Score:
    units: dict[object, tuple[float, float]] = {}
    for index, case in enumerate(cases):
        if case.scores:
            unit, weight = index if case.group is None else case.group, weights[case.category]
            total, size = units.get(unit, (0.0, 0.0))
            units[unit] = total + weight * case.score, size + weight
    mean = Mean()
    for total, size in units.values():
        mean.add(total, size)
    return Score(mean.value(), mean.interval())


def _by_category(cases: Sequence[CaseResult]) -> dict[str, Score]:
    members: dict[str, list[CaseResult]] = {}
    for case in cases:
        members.setdefault(case.category, []).append(case)
    return {name: _score(members[name], {name: 1.0}) for name in sorted(members)}


def _proven_better(
    runs: Sequence[RunResults], case_weights: Mapping[str, float]
) -> set[tuple[int, int]]:
    """(winner, loser), with a 5% chance that any of them is false."""
    duels, tests = list(combinations(range(len(runs)), 2)), []
    for first, second in duels:
        judged = judged_of(pair_cases(runs[first].cases, runs[second].cases).pairs)
        weights = np.array([case_weights[new.category] for _, new in judged])
        tests.append(Differences.of(judged).test(weights))
    adjusted = adjust([min(test.p_drop, test.p_rise) for test in tests], tests)
    return {
        (first, second) if test.p_drop < test.p_rise else (second, first)
        for (first, second), test, p_value in zip(duels, tests, adjusted, strict=True)
        if p_value <= ALPHA
    }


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
