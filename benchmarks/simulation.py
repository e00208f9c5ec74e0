"""Simulated pairs of runs, judged by the code that `compare` and `gate` use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkeel.analysis.compare.changes import overall, paired_changes
from evalkeel.analysis.compare.metrics import worst
from evalkeel.analysis.gate.sequential import StoppingRule
from evalkeel.analysis.pairing import Pair, pairs_by_metric, scored_pairs
from evalkeel.analysis.results import CaseResult, MetricResult
from evalkeel.settings.project import Settings
from evalkeel.workflows.gate_scheduler import shuffled_units

KINDS = ("pass/fail", "noisy", "graded", "skewed", "5 repeats against 1", "groups of 5")
SETTINGS = Settings()


class Trial(NamedTuple):
    pairs: list[Pair]
    true_delta: float


def pass_chances(rng: np.random.Generator, cases: int) -> np.ndarray:
    """65% of the cases nearly always pass, 15% nearly never, and the rest flicker."""
    kind = rng.random(cases)
    return np.select([kind < 0.65, kind < 0.8], [0.99, 0.02], rng.beta(2, 2, cases))


def simulate(
    rng: np.random.Generator,
    cases: int,
    categories: int | Sequence[str],
    drop: float = 0,
    kind: str = KINDS[0],
) -> Trial:
    """The drop comes from cases that break for good, each with the same chance.

    `categories` is their number, or each case's own.
    """
    size = 5 if kind == "groups of 5" else 1
    units = cases // size
    mean = {"noisy": 0.5, "skewed": 0.95}.get(kind, 0.7465)
    before = np.full(units, mean) if kind in ("noisy", "skewed") else pass_chances(rng, units)
    after = np.where(rng.random(units) < drop / (mean - 0.02), 0.02, before)

    def run(chances: np.ndarray, repeats: int) -> np.ndarray:
        chances = np.repeat(chances[:, None], repeats, axis=1)
        if kind in ("graded", "skewed"):
            spread = 20 if kind == "graded" else 1
            return rng.beta(spread * chances, spread * (1 - chances))
        return np.repeat(rng.random(chances.shape) < chances, size, axis=0).astype(float)

    base, new = run(before, 5 if kind == "5 repeats against 1" else 1), run(after, 1)
    if isinstance(categories, int):
        categories = [str(index % categories) for index in range(cases)]
    return Trial(paired(base.tolist(), new.tolist(), categories, size), -drop)


def paired(
    base: Sequence[Sequence[float]],
    new: Sequence[Sequence[float]],
    categories: Sequence[str],
    group_size: int = 1,
) -> list[Pair]:
    def result(index: int, scores: Sequence[float]) -> CaseResult:
        group = str(index // group_size) if group_size > 1 else None
        passed = sum(score >= 0.5 for score in scores)
        return CaseResult(str(index), "", "rule", categories[index], tuple(scores), passed, group)

    return [
        Pair(old := result(index, before), result(index, after), old)
        for index, (before, after) in enumerate(zip(base, new, strict=True))
    ]


def simulate_metrics(
    rng: np.random.Generator,
    cases: int,
    categories: int,
    related: float,
    drop: float = 0,
    metrics: int = 5,
) -> list[Pair]:
    """Pass or fail by several metrics, of which the first may drop.

    On each answer, a metric copies the first one's result with the chance `related`.
    """
    before = np.stack([pass_chances(rng, cases) for _ in range(metrics)], axis=1)
    after = before.copy()
    after[rng.random(cases) < drop / 0.7265, 0] = 0.02

    def run(chances: np.ndarray) -> list[CaseResult]:
        own = rng.random(chances.shape) < chances
        passes = np.where(rng.random(chances.shape) < related, own[:, :1], own).tolist()
        return [
            CaseResult(
                *(str(index), "", "all", str(index % categories), (sum(row) / metrics,), all(row)),
                metrics=tuple(
                    MetricResult(f"m{n}", f"m{n}", (float(passed),), passed)
                    for n, passed in enumerate(row)
                ),
            )
            for index, row in enumerate(passes)
        ]

    return [Pair(base, new, base) for base, new in zip(run(before), run(after), strict=True)]


def compared(pairs: Sequence[Pair]) -> str:
    columns: dict[str, list[Pair]] = {}
    for pair in pairs:
        for name, (_, own) in pairs_by_metric(pair).items():
            columns.setdefault(name, []).append(own)
    return worst(
        overall(*paired_changes(scored_pairs(own), SETTINGS.tolerance, len(columns)))
        for own in columns.values()
    )


def stopped_rule(pairs: Sequence[Pair], seed: int, early_pass: bool = False) -> StoppingRule:
    units = shuffled_units(pairs, seed)
    rule = StoppingRule(
        units, Settings(early_pass=early_pass), repeats=(len(pairs[0].base.scores), 1)
    )
    for unit in units:
        if rule.decided:
            break
        if rule.wants(unit):
            rule.add(unit)
    return rule


def gated(pairs: Sequence[Pair], seed: int, early_pass: bool = False) -> tuple[str, int]:
    """The verdict, and the cases asked one at a time. `cleared` stands for an early pass."""
    rule = stopped_rule(pairs, seed, early_pass)
    verdicts = (overall(*own) for own in rule.changes().values()) if early_pass else ()
    if rule.outcome == "cleared" and "inconclusive" in verdicts:
        return "inconclusive", len(rule.counted)
    return (rule.outcome, len(rule.counted)) if rule.outcome else (compared(pairs), len(pairs))
