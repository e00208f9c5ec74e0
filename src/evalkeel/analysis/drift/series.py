"""Drift in a series: each category and the whole suite, on one false-alarm budget."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evalkeel.analysis.drift.episodes import Episode, Pinned, Replay
from evalkeel.analysis.drift.evidence import JITTER, Scores
from evalkeel.analysis.drift.spread import Spread
from evalkeel.settings.drift import DriftSettings

# Markov's inequality would ask for 730 to keep twice-daily runs under one false alarm a year. It
# is slack, and one alarm spans several runs; `benchmarks.drift` measures what this bound gives.
BOUND = 50
_SHARE_OF_WHOLE_SUITE = 0.1


@dataclass(frozen=True)
class Drift:
    category: str | None
    """None for a drop across the suite that no category's drift explains."""
    episode: Episode
    columns: list[int]

    def broken(self) -> list[int]:
        """The columns of the cases that fell, worst first, down to half the worst fall."""
        falls = np.nan_to_num(self.episode.before - self.episode.after)
        order = np.argsort(-falls, kind="stable")
        return [self.columns[i] for i in order[falls[order] > max(JITTER, falls.max() / 2)]]


def find_drift(
    scores: Scores,
    categories: Sequence[str],
    groups: Sequence[str | None],
    settings: DriftSettings,
    *,
    pinned: Pinned | None = None,
    accepted: Mapping[str | None, int] | None = None,
    metrics: int = 1,
) -> list[Drift]:
    """Every drop, past or lasting. `scores` is runs by cases, oldest first.

    `accepted` gives the run whose level was accepted for a category, or under None for them all.
    History starts again there. The series' `metrics` share the false-alarm budget equally, which
    holds however they are related.
    """
    members: defaultdict[str, list[int]] = defaultdict(list)
    for column, name in enumerate(categories):
        members[name].append(column)
    scores, pinned = _since_accepted(scores, pinned, members, accepted or {})
    if not scores.size:
        return []
    spread = Spread(scores, _weights(groups), members)

    def replay(name: str | None, columns: list[int], share: float) -> list[Drift]:
        episodes = Replay(
            scores[:, columns],
            _weights([groups[column] for column in columns]),
            spread.of(list(dict.fromkeys(categories[column] for column in columns))),
            window=settings.window_size,
            bound=BOUND * metrics / share,
            threshold=settings.threshold,
        ).episodes(pinned and Pinned(pinned.scores[columns], pinned.run))
        return [Drift(name, episode, columns) for episode in episodes]

    if len(members) == 1:
        return replay(categories[0], members[categories[0]], 1)
    tested = [name for name, columns in members.items() if len(columns) > 1]
    share = (1 - _SHARE_OF_WHOLE_SUITE) / max(1, len(tested))
    found = [drift for name in tested for drift in replay(name, members[name], share)]
    for drift in found:  # what a category's alert tells is not told again of the whole suite
        episode = drift.episode
        scores[0 if episode.accepted else episode.began : episode.ended, drift.columns] = np.nan
    lasting = {drift.category for drift in found if drift.episode.ended is None}
    rest = [column for column, name in enumerate(categories) if name not in lasting]
    return found + (replay(None, rest, _SHARE_OF_WHOLE_SUITE) if rest else [])


def _since_accepted(
    scores: Scores,
    pinned: Pinned | None,
    members: Mapping[str, list[int]],
    accepted: Mapping[str | None, int],
) -> tuple[Scores, Pinned | None]:
    """Copies without what came before each category's accepted run."""
    scores, pinned = scores.copy(), pinned and Pinned(pinned.scores.copy(), pinned.run)
    for name, columns in members.items():
        start = max(accepted.get(name, 0), accepted.get(None, 0))
        scores[:start, columns] = np.nan
        if pinned and start > max(0, pinned.run):
            pinned.scores[columns] = np.nan
    return scores, pinned


def _weights(groups: Sequence[str | None]) -> Scores:
    """Each case's weight. A group shares one, which is valid however its cases are related."""
    sizes = Counter(groups)
    return np.array([1 if group is None else 1 / sizes[group] for group in groups], np.float32)
