"""Replay one set of cases run by run: when did a drop begin, and when did it end?

Nothing is carried from one check to the next, so the answer depends on the runs alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkeel.analysis.drift.evidence import (
    JITTER,
    MAX_RECENT_RUNS,
    DriftTest,
    Scores,
    Values,
    means,
    spans_ending_at,
)
from evalkeel.analysis.drift.spread import Noise

_LENGTHS = (1, 2, 4, 8)
# How the false-alarm budget is shared among those numbers of recent runs, and then the anchor.
_LOG_SHARES = np.log([0.15, 0.5, 0.15, 0.08, 0.12])[:, None]
_ANCHOR_RUNS = 10
_YOUNG_RUNS = 8
_SURE_OF_RECOVERY = 7.0
_SURE_OF_GAINS = 3.0
_RECOVERY_LENGTHS = (1, 2, 4, 8, 16, 32, 64)
_AGREEING_DEVIATIONS = 2.5
_ROUNDING = 1e-6
_CELLS_AT_ONCE = 1 << 21
_RUNS_AT_ONCE = 128


@dataclass(frozen=True)
class Pinned:
    scores: Scores
    """One for each case, NaN for those that the baseline lacks."""
    run: int
    """The last run that is not later than the baseline, or -1."""


@dataclass(frozen=True)
class Episode:
    """Runs are numbered as the rows of the scores."""

    began: int
    raised: int
    ended: int | None
    """The first run that was well again. None while the drop lasts."""
    before: Values
    """Each case's mean before the drop."""
    after: Values
    """Each case's mean in the drop's latest runs."""
    accepted: bool = False
    """It ended because one of its runs was pinned as the baseline."""

    @property
    def baseline(self) -> float:
        return float(self.before[~np.isnan(self.before - self.after)].mean())

    @property
    def current(self) -> float:
        return float(self.after[~np.isnan(self.before - self.after)].mean())


class _Alarm(NamedTuple):
    began: int
    raised: int
    reference: Scores


class Replay:
    """Finds the drops in one set of cases. A drop's runs never join later runs' reference."""

    def __init__(
        self,
        scores: Scores,
        weights: Scores,
        noise: Noise,
        *,
        window: int,
        bound: float,
        threshold: float,
    ) -> None:
        self._all = scores
        self._test = DriftTest(weights, window)
        self._window, self._log_bound, self._threshold = window, log(bound), threshold
        self._dispersion = noise.dispersion
        runs = np.flatnonzero(~np.isnan(scores).all(axis=1))
        # Only the next run tells a bad hour from a drop. A dip of one run is left out for good.
        begins, alone = noise.bad_hours(runs)
        self._waiting = set(runs[begins].tolist())
        self._runs: NDArray[np.intp] = runs[~alone]
        self._pinned: Pinned | None = None

    def episodes(self, pinned: Pinned | None = None) -> list[Episode]:
        if pinned is None:
            return self._between(0, len(self._all))
        found = self._between(0, pinned.run + 1)
        if found and found[-1].ended is None:
            found[-1] = replace(found[-1], ended=pinned.run, accepted=True)
            self._runs = self._runs[self._runs >= pinned.run]
        self._pinned = pinned
        return found + self._between(pinned.run + 1, len(self._all))

    def _between(self, start: int, stop: int) -> list[Episode]:
        found: list[Episode] = []
        while True:
            runs = self._runs[self._runs < stop]
            scores = self._all[runs]
            alarms = self._suspects(scores, runs, int(np.searchsorted(runs, start)))
            alarm = next((a for a in alarms if self._matters(a, scores)), None)
            if alarm is None:
                return found
            began, raised, reference = alarm
            well, seen = self._recovery(scores, alarm)
            before, after = means(reference), _drop_means(scores[began : seen + 1], reference)
            ended = None if well is None else int(runs[well])
            found.append(Episode(int(runs[began]), int(runs[raised]), ended, before, after))
            if well is None:
                return found
            self._runs = np.delete(self._runs, slice(began, well))
            start = int(runs[seen]) + 1

    def _suspects(self, scores: Scores, runs: NDArray[np.intp], start: int) -> Iterator[_Alarm]:
        """The runs that fail a test: against the window if sudden, or the anchor if slow."""
        anchor, later = self._anchor(scores, runs)
        shortfalls = np.nan_to_num(means((means(anchor) - later).T))
        lengths = tuple(min(length, self._window // 2) for length in _LENGTHS)
        step = int(np.clip(_CELLS_AT_ONCE // (self._window * scores.shape[1]), 1, _RUNS_AT_ONCE))
        for first in range(start, len(scores), step):
            last = min(first + step, len(scores)) - 1
            windows = spans_ending_at(scores, first, last, self._window)
            lately = spans_ending_at(later, first, last, MAX_RECENT_RUNS)
            evidence = np.vstack(
                [self._test.of_latest(windows, lengths), self._test.against(anchor, lately)]
            )
            dispersion = self._dispersion[runs[first : last + 1]].T[np.array([*lengths, 1]) - 1]
            parts = _LOG_SHARES + np.minimum(evidence, evidence / dispersion)
            # A series is young only once, so its first, weak tests can afford a lower bound.
            youth = 2 * np.log(np.minimum(1, np.arange(first + 1, last + 2) / _YOUNG_RUNS))
            for offset in np.flatnonzero(np.logaddexp.reduce(parts) > self._log_bound + youth):
                run = first + int(offset)
                if runs[run] in self._waiting:
                    continue
                if parts[-1, offset] > parts[:-1, offset].max():
                    yield _Alarm(_slow_onset(shortfalls[: run + 1]), run, anchor)
                else:
                    yield self._sudden(scores, run)

    def _matters(self, alarm: _Alarm, scores: Scores) -> bool:
        """Whether the mean fell enough. If other cases got better, it must fall clearly."""
        recent = scores[alarm.began : alarm.raised + 1][-MAX_RECENT_RUNS:]
        falls = means(alarm.reference) - _latest_means(recent, alarm.reference)
        falls = falls[~np.isnan(falls)]
        if not falls.size or falls.mean() < max(_ROUNDING, self._threshold - _ROUNDING):
            return False
        gains = self._test.against(1 - alarm.reference, 1 - recent[None])[0]
        return bool(gains < _SURE_OF_GAINS or falls.sum() > 2 * np.linalg.norm(falls))

    def _anchor(self, scores: Scores, runs: NDArray[np.intp]) -> tuple[Scores, Scores]:
        """Each case's pinned score, or else its first scores; and the scores that came later."""
        size = min(_ANCHOR_RUNS, self._window // 2)
        known = ~np.isnan(scores)
        ranks = known.cumsum(axis=0, dtype=np.int32)
        rows, cases = np.nonzero(known & (ranks <= size))
        anchor = np.full((size, scores.shape[1]), np.nan, np.float32)
        anchor[ranks[rows, cases] - 1, cases] = scores[rows, cases]
        is_later = ranks > size
        if self._pinned:
            has = ~np.isnan(self._pinned.scores)
            anchor[:, has] = np.nan
            anchor[0, has] = self._pinned.scores[has]
            is_later[:, has] = (runs > self._pinned.run)[:, None]
        return anchor, np.where(is_later, scores, np.nan)

    def _sudden(self, scores: Scores, run: int) -> _Alarm:
        start = max(0, run + 1 - self._window)
        lengths = tuple(range(1, min(MAX_RECENT_RUNS, max(1, run - start)) + 1))
        began = run - int(self._test.of_latest(scores[None, start : run + 1], lengths).argmax())
        return _Alarm(began, run, scores[start:began])

    def _recovery(self, scores: Scores, alarm: _Alarm) -> tuple[int | None, int]:
        """The first run that was well again, if any, and the last run that was looked at."""
        began, raised, reference = alarm
        drops = means((means(reference) - scores[began:]).T)
        measured = began + np.flatnonzero(~np.isnan(drops))
        sums = np.concatenate([[0], drops[measured - began].cumsum()])
        noise, proven = _noise(reference), int(np.searchsorted(measured, raised, "right"))
        for end in range(proven + 1, len(measured) + 1):
            for split in (end - length for length in _RECOVERY_LENGTHS if end - length >= proven):
                size, left = sums[split] / split, (sums[end] - sums[split]) / (end - split)
                # The log odds that these runs are at the old level, rather than at the drop's.
                odds = (end - split) * size * (size / 2 - left) / noise
                clearly_back = odds > _SURE_OF_RECOVERY + 2 * log(split)
                if clearly_back or (end - split >= max(MAX_RECENT_RUNS, split) and left < size / 2):
                    recent = scores[measured[split:end][-MAX_RECENT_RUNS:]]
                    if left <= self._threshold / 2 or self._is_quiet(reference, recent):
                        return int(measured[split]), int(measured[end - 1])
        return None, int(measured[-1])

    def _is_quiet(self, reference: Scores, recent: Scores) -> bool:
        """Whether the recent runs show no evidence of a drop, not even a smaller one."""
        return bool(self._test.against(reference, recent[None])[0] < 0)


def _slow_onset(shortfalls: Values) -> int:
    """The start of the last stretch whose shortfall is the hardest to put down to chance."""
    strengths = shortfalls[::-1].cumsum() / np.sqrt(np.arange(1, len(shortfalls) + 1))
    return len(shortfalls) - 1 - int(strengths.argmax())


def _latest_means(scores: Scores, reference: Scores) -> Values:
    """Each case's mean over as many of the last few runs as agree with the very last."""
    latest, allowed = means(scores), _AGREEING_DEVIATIONS * sqrt(_noise(reference))
    for length in reversed(_LENGTHS):
        lately = means(scores[-length:])
        latest = np.where(np.isnan(lately), latest, lately)
        if abs(means(latest - scores[-1])) <= allowed:
            break
    return latest


def _drop_means(scores: Scores, reference: Scores) -> Values:
    """Each case's level in the drop, ignoring a recovery that is not yet proved."""
    before, latest, whole = means(reference), _latest_means(scores, reference), means(scores)
    fall, left = float(means(before - whole)), float(means(before - latest))
    return whole if left < min(fall / 2, _AGREEING_DEVIATIONS * sqrt(_noise(reference))) else latest


def _noise(scores: Scores) -> float:
    """The variance of one run's mean."""
    variances = means((scores - means(scores)) ** 2)
    known = variances[~np.isnan(variances)]
    return float(known.sum() + JITTER**2) / max(1, len(known)) ** 2
