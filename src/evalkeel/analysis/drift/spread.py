"""Noise that the cases of a run share: how much a series has, and which runs dipped.

The evidence is exact for independent cases. If a run's mean varies k times as much as that, chance
alone gives about k times the log evidence, so it is divided by k, the *dispersion*. That is learned
from the steps between neighbouring runs, which a decline hardly changes and a drop changes once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evalkeel.analysis.drift.evidence import JITTER, MAX_RECENT_RUNS, Scores, Values

Flags = NDArray[np.bool_]

_STEPS_KEPT = 100
_RUNS_FOR_A_CASE_MEAN = 50
# Until a series shows its own, its runs are taken to share a shift in log odds with this spread.
_PRIOR_SPREAD = 0.3
_PRIOR_STEPS = 2
_LARGEST_STEP = 16  # in median squared steps; a larger one is a change, and counts as this
_DOUBT_OF_SUITE, _DOUBT_OF_CATEGORY = 1.0, 2.5  # standard errors taken off a dispersion
_MARGIN = 1.6  # on the excess that is left, since shared noise has long tails
_LEAST_CHANCE_TO_FAIL = 0.1
_DIP_DEVIATIONS = 2.5
_CLEAR_DIP, _CLEAR_DIP_DEVIATIONS = 0.03, 4
_LARGE_CHANGE = 0.15
_CLEAR_DEVIATIONS = 1.5


class _Sums(NamedTuple):
    """Over some cases, for each run. Two rows are plain, then weighted toward steady cases."""

    steps: Values
    """Two rows: the change since each case's last score."""
    step_variances: Values
    """Two rows: the variance of that, if cases are independent."""
    falls: Values
    """Two rows: how far the cases are under their means."""
    fall_variances: Values
    rises: Values
    """The part of the plain step's variance that is from cases that rose."""
    cases: Values

    def are_large(self, changes: Values) -> Flags:
        """Whether they are clearly beyond any noise that is learned or waited out."""
        chance = _CLEAR_DEVIATIONS * np.sqrt(self.step_variances[0])
        return np.asarray(changes > _LARGE_CHANGE * self.cases + chance)


class Noise(NamedTuple):
    dispersion: Values
    """Runs by `MAX_RECENT_RUNS`. Column n leaves out the step n runs back: it is under test."""
    dips: Values
    """For a run that looks like a bad hour, the suite's fall in standard deviations. Else 0."""

    def bad_hours(self, runs: NDArray[np.intp]) -> tuple[Flags, Flags]:
        """Which of these runs begin a dip, and which of those the next run does not bear out."""
        dips = np.pad(self.dips[runs], 1)
        before, depth, after = dips[:-2], dips[1:-1], dips[2:]
        begins = before < depth / 2
        return begins, begins & (after < depth / 3)


class Spread:
    """What is known at each run rests on that run and earlier ones only."""

    def __init__(self, scores: Scores, weights: Scores, members: dict[str, list[int]]) -> None:
        self._sums = {name: _sums(scores[:, own], weights[own]) for name, own in members.items()}
        self._suite = suite = _total(list(self._sums.values()))
        self._shared = _dispersions(suite, _DOUBT_OF_SUITE)
        # Where no case has ever got better, there is no noise to wait out.
        self._may_dip = (suite.rises.cumsum() > 0) & (suite.falls[0] < _LARGE_CHANGE * suite.cases)

    def of(self, categories: Sequence[str]) -> Noise:
        own = _total([self._sums[name] for name in categories])
        share = (own.cases / np.maximum(self._suite.cases, 1))[:, None]
        dispersion = 1 + (self._shared.max(axis=0) - 1) * share
        witness = own
        if len(categories) < len(self._sums):
            dispersion = np.maximum(dispersion, _dispersions(own, _DOUBT_OF_CATEGORY).max(axis=0))
            if len(categories) == 1:  # a fall that the others do not share is no bad hour
                witness = _Sums(*(a - b for a, b in zip(self._suite, own, strict=True)))
        variance = np.maximum(witness.fall_variances[1], JITTER**2) * self._shared[1, :, 0]
        depth, large = witness.falls[1] / np.sqrt(variance), own.are_large(own.falls[0])
        dispersion = np.where(large[:, None], 1, 1 + _MARGIN * (dispersion - 1))
        dips = depth * ((depth > _DIP_DEVIATIONS) & ~large & self._may_dip)
        if len(self._sums) == 1:
            # With no other category to ask, every drop looks like a bad hour. So the series waits
            # only once it has had a clear one.
            clear = (dips > _CLEAR_DIP_DEVIATIONS) & (own.falls[0] > _CLEAR_DIP * own.cases)
            runs = np.flatnonzero(own.cases)
            _, alone = Noise(dispersion, dips).bad_hours(runs)
            known_over = runs[1:][(alone & clear[runs])[:-1]]
            dips[: min(known_over, default=len(dips))] = 0
        return Noise(dispersion, dips)


def _total(parts: Sequence[_Sums]) -> _Sums:
    return _Sums(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))


def _sums(scores: Scores, weights: Scores) -> _Sums:
    known = ~np.isnan(scores)
    values = np.where(known, scores, np.float32(0))
    counts = np.maximum(_rolling(known.astype(np.float32)), 1)
    usual = _rolling(values) / counts
    variances = np.maximum(_rolling(values**2) / counts - usual**2, 0) * known
    falls = (usual - values) * known
    steps = _steps(scores, known)
    squares = steps**2
    # A bad hour fails steady cases too, and shows best in them.
    steadiness = 1 / (1 + _LEAST_CHANCE_TO_FAIL - np.minimum(usual, 1))

    def both(figures: Values, factor: Values) -> Values:
        return np.array([figures @ weights, (figures * factor) @ weights], float)

    # The usual score has this run in it, so the fall from the earlier runs alone is larger.
    fell = both(falls, steadiness)
    fell[0] = (falls * counts / np.maximum(counts - 1, 1)) @ weights
    return _Sums(
        both(steps, steadiness),
        both(squares, steadiness**2),
        fell,
        both(variances, steadiness**2),
        (squares * (steps > JITTER)) @ weights,
        (known & (counts > 1)) @ weights,
    )


def _rolling(values: Values) -> Values:
    sums: Values = values.cumsum(axis=0)
    sums[_RUNS_FOR_A_CASE_MEAN:] -= sums[:-_RUNS_FOR_A_CASE_MEAN].copy()
    return sums


def _steps(scores: Scores, known: Flags) -> Values:
    """Each score less that case's last one, or 0."""
    if not known.all():
        latest = np.maximum.accumulate(known * np.arange(len(scores))[:, None], axis=0)
        scores = np.take_along_axis(scores, latest, axis=0)
    steps = np.diff(scores, axis=0, prepend=scores[:1])
    return np.where(np.abs(steps) > JITTER / 10, steps, np.float32(0))


def _dispersions(sums: _Sums, doubt: float) -> Values:
    """By weighting, run, and the step that is left out."""
    stepped = (sums.cases > 0) & ~sums.are_large(np.abs(sums.steps[0]))
    moved = sums.step_variances > 0
    ratios = np.where(moved, sums.steps**2 / np.where(moved, sums.step_variances, 1), 0.5)
    padded = np.pad(
        np.where(stepped, ratios, np.inf), ((0, 0), (_STEPS_KEPT - 1, 0)), constant_values=np.inf
    )
    kept = sliding_window_view(padded.astype(np.float32), _STEPS_KEPT, axis=1)[..., ::-1]
    known = np.isfinite(kept)
    counts = known.sum(axis=2, keepdims=True)
    # Flicker moves cases both ways, and a change mostly one way.
    flicker = np.minimum(sums.rises, sums.step_variances[0] - sums.rises)
    prior = (1 + _PRIOR_SPREAD**2 * flicker.cumsum() / np.maximum(stepped.cumsum(), 1))[:, None]
    middle = (counts - _PRIOR_STEPS - 1) // 2
    medians = np.take_along_axis(np.sort(kept), np.maximum(middle, 0), axis=2)
    largest = _LARGEST_STEP * np.maximum(np.where(middle < 0, 0, medians), prior / 2)
    kept = np.minimum(kept, largest.astype(np.float32)) * known
    totals = kept.sum(axis=2, keepdims=True) - kept[..., :MAX_RECENT_RUNS] + _PRIOR_STEPS * prior
    steps = counts - known[..., :MAX_RECENT_RUNS] + _PRIOR_STEPS
    found: Values = np.maximum(1, totals / steps / (1 + doubt * np.sqrt(3 / steps)))
    return found
