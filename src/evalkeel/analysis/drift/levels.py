"""Stretches of runs in which latency, tokens or a category's mean is out of line."""

from collections.abc import Container
from dataclasses import dataclass
from math import exp, inf, log, sqrt
from statistics import fmean, median

import numpy as np

from evalkeel.analysis.drift.evidence import MAX_RECENT_RUNS, Scores, Values, means

_FEWEST_CASES = 5
_JUMP_DEVIATIONS = 5
_FLOOR_DEVIATIONS = 3.5
_CLEAR_DEVIATIONS = 2
_DEVIATIONS_IN_A_MEDIAN_ONE = 1.4826


@dataclass(frozen=True)
class Breach:
    began: int
    ended: int | None
    """The first run that was well again. None while it lasts."""
    baseline: float | None
    """None if the figure was never otherwise."""
    current: float


@dataclass(frozen=True)
class JumpRule:
    factor: float
    early_factor: float
    """For a series' first runs, while it is unknown how much runs differ."""
    least: float
    """A smaller change, in the figure's own unit, is nothing whatever its factor."""
    falls_too: bool = False


LATENCY = JumpRule(factor=2, early_factor=2.8, least=0.1)
TOKENS = JumpRule(factor=1.5, early_factor=1.5, least=5, falls_too=True)


def last_jump(values: Scores, rule: JumpRule, window: int) -> Breach | None:
    """`values` is runs by cases. Each case is held against itself, so edits are no jump."""
    usual: list[float] = []
    breach = None
    for run, level, error in _levels(values, rule.least / 100):
        if usual:
            recent = usual[-window:]
            centre = median(recent)
            spread = _DEVIATIONS_IN_A_MEDIAN_ONE * median([abs(past - centre) for past in recent])
            change = abs(level - centre) if rule.falls_too else level - centre
            factor = rule.factor if len(usual) >= MAX_RECENT_RUNS else rule.early_factor
            needed = max(log(factor), _JUMP_DEVIATIONS * max(spread, error))
            before, now = exp(centre), exp(level)
            if breach and breach.ended is None:
                over = change < log(rule.factor) / 2 or abs(now - before) < rule.least / 2
                breach = Breach(breach.began, run if over else None, before, now)
            elif abs(now - before) >= rule.least and change >= needed:
                breach = Breach(run, None, before, now)
        if not breach or breach.ended is not None:
            usual.append(level)
    return breach


def _levels(values: Scores, smallest: float) -> list[tuple[int, float, float]]:
    """Each run with the log of its typical value, and the standard error of that."""
    logs = np.log(np.maximum(values[:, (~np.isnan(values)).sum(axis=0) > 1], smallest))
    usual = means(logs)
    departures = (logs - usual.astype(np.float32)).T
    counts, shifts = (~np.isnan(departures)).sum(axis=0), means(departures)
    variances, typical = means((departures - shifts) ** 2), float(means(usual))
    return [
        (int(run), typical + float(shifts[run]), sqrt(2 * variances[run] / counts[run]))
        for run in np.flatnonzero(counts >= _FEWEST_CASES)
    ]


def last_breach_of_floor(
    floor: float, levels: Values, scores: Scores, window: int, drifting: Container[int] = ()
) -> Breach | None:
    """`levels` has a category's mean for each run, and `scores` its runs by cases.

    A mean that wobbles about the floor must cross it by more than the cases' flicker explains,
    except in the runs where it is known to be `drifting`.
    """
    runs: list[int] = np.flatnonzero(~np.isnan(levels)).tolist()
    known: list[float] = levels[runs].tolist()
    flicker = np.nan_to_num(means(np.diff(scores[runs], axis=0).T ** 2)) / 2 / scores.shape[1]
    breach, first = None, 0
    for place, (run, level) in enumerate(zip(runs, known, strict=True)):
        earlier = flicker[: max(0, place - 1)]
        deviation = _deviation(earlier[1 - window :])
        lately = known[max(0, place + 1 - MAX_RECENT_RUNS) : place + 1]
        if breach and breach.ended is None:
            own = lately[-(place + 1 - first) :]
            # Cases that have got worse flicker more than they did.
            deviation = max(deviation, _deviation(earlier[first:][-window:]))
            clear = min(floor + _CLEAR_DEVIATIONS * deviation, breach.baseline or inf)
            steady = fmean(own)
            over = level >= clear or (len(own) == MAX_RECENT_RUNS and min(level, steady) >= floor)
            current = level if level < floor or over else steady
            breach = Breach(breach.began, run if over else None, breach.baseline, current)
        elif level < floor:
            depth = max(floor - level, (floor - fmean(lately)) * sqrt(len(lately)))
            if depth > _FLOOR_DEVIATIONS * deviation or run in drifting:
                first = next((p + 1 for p in reversed(range(place)) if known[p] >= floor), 0)
                breach = Breach(runs[first], None, _level_above(floor, known[:first]), level)
    return breach


def _deviation(variances: Values) -> float:
    return sqrt(variances.mean()) if variances.size else 0.0


def _level_above(floor: float, levels: list[float]) -> float | None:
    """The level that was held before, unless that was under the floor but for luck."""
    held = (fmean(levels[-runs:]) for runs in (MAX_RECENT_RUNS, len(levels)) if levels)
    return next((level for level in held if level >= floor), None)
