"""A simulated suite whose cases pass with known chances, and the rules that watch it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from evalkeel.analysis.drift.episodes import Pinned
from evalkeel.analysis.drift.series import find_drift
from evalkeel.settings.drift import DriftSettings

BROKEN = 0.02


@dataclass(frozen=True)
class World:
    cases: int = 50
    """In each category."""
    categories: int = 4
    graded: bool = False
    missing: float = 0.0
    pinned: bool = False
    """The first run is the baseline."""
    shared_shock: float = 0.0
    """The spread of a shift in log odds that all cases of a run share."""
    bad_hours: float = 0.0
    """The share of runs in which a tenth of the passes are lost."""
    lost_passes: float = 0.0
    """The spread of a share of its passes that every run loses, drawn evenly from 0 up."""

    def but(self, **changes):
        return replace(self, **changes)

    def chances(self, random, runs):
        """Runs by cases."""
        size = self.cases * self.categories
        kind = random.choice(3, size, p=[0.65, 0.15, 0.20])
        return np.tile(np.choose(kind, [0.99, BROKEN, random.beta(2, 2, size)]), (runs, 1))

    def scores(self, random, chances):
        runs = (len(chances), 1)
        odds = chances / (1 - chances) * np.exp(random.normal(0, self.shared_shock, runs))
        chances = odds / (1 + odds) * np.where(random.random(runs) < self.bad_hours, 0.9, 1)
        if self.lost_passes:
            chances *= 1 - random.uniform(0, self.lost_passes * 12**0.5, runs)
        if self.graded:  # a judge's five levels
            scores = random.binomial(4, chances) / 4
        else:
            scores = random.random(chances.shape) < chances
        return np.where(random.random(chances.shape) < self.missing, np.nan, scores).astype("f4")


def broken(world, random, chances, start, points):
    """Random cases of the first category break until its mean has fallen that far."""
    order = random.permutation(world.cases)
    lost = np.cumsum(np.maximum(chances[0, order] - BROKEN, 0)) / world.cases
    chances[start:, order[: np.searchsorted(lost, points / 100) + 1]] = BROKEN


def diffuse(world, random, chances, start, points):
    own = chances[start:, : world.cases]
    own *= 1 - points / 100 / own[0].mean()


def declining(world, random, chances, start, points):
    """By `points` with each run."""
    own = chances[start:, : world.cases]
    own *= 1 - np.arange(1, len(own) + 1)[:, None] * points / 100 / own[0].mean()


def shipped(world, scores, metrics=1):
    """Like the other rules, it gives each alarm's category, first run and end."""
    names = [str(column // world.cases) for column in range(scores.shape[1])]
    pinned = Pinned(scores[0], 0) if world.pinned else None
    found = find_drift(
        scores, names, [None] * len(names), DriftSettings(), pinned=pinned, metrics=metrics
    )
    return [(d.category, d.episode.raised, d.episode.ended or len(scores)) for d in found]


def mean_fell(world, scores):
    means = np.nanmean(_by_category(world, scores), axis=2)
    return _alarms(means[0] - means >= 0.05 - 1e-6)


def mcnemar(world, scores):
    changes = _by_category(world, scores - scores[0])
    worse, better = (changes < 0).sum(axis=2), (changes > 0).sum(axis=2)
    return _alarms(binom.cdf(better, worse + better, 0.5) < 0.05 / world.categories)


RULES = {"evalkeel": shipped, "mean fell by 0.05": mean_fell, "McNemar": mcnemar}


def _by_category(world, scores):
    return scores.reshape(len(scores), world.categories, world.cases)


def _alarms(ringing):
    """An alarm counts once until it clears."""
    edges = np.diff(ringing.T.astype(int), prepend=0, append=0)
    starts, ends = np.argwhere(edges == 1), np.argwhere(edges == -1)
    return [(str(name), start, end) for (name, start), (_, end) in zip(starts, ends, strict=True)]
