"""What asking again adds to a series' drift: breaks that it proves, and each case's outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from evalkeel.alerts.series import MetricHistory, SeriesHistory
from evalkeel.analysis.confirmation.breaks import Break, find_breaks, levels
from evalkeel.analysis.drift.episodes import Episode
from evalkeel.analysis.drift.series import Drift
from evalkeel.record.confirmation import Outcome, Suspect

Suspects = Mapping[int, Mapping[int, Suspect]]
"""By run and column."""


def with_breaks(
    drifts: Sequence[Drift], history: SeriesHistory, metric: MetricHistory, again: Suspects
) -> list[Drift]:
    """The recorded runs' drifts all stand. A break is added unless one of them tells of it."""
    if not again:
        return list(drifts)
    cases = metric.grid.cases
    breaks = find_breaks(
        metric.grid.scores,
        {run: {column: own[column].scores for column in own} for run, own in again.items()},
        [case.category for case in cases],
        [case.group for case in cases],
        history.settings.drift,
        accepted=history.levels_accepted(metric),
        metrics=len(history.runs[-1].report["metrics"]) or 1,
    )
    found = list(drifts)
    for each in breaks:
        same = [drift for drift in drifts if _tells_of(drift, each)]
        if not same:
            found.append(_as_drift(each, metric, history.settings.drift.window_size))
        elif (episode := same[0].episode).began > each.began:
            # The alert that the break raised goes on, and is not sent anew.
            found[[d is same[0] for d in found].index(True)] = replace(
                same[0], episode=replace(episode, began=each.began)
            )
    return found


def _tells_of(drift: Drift, found: Break) -> bool:
    ended = drift.episode.ended
    lasts_as_long = ended is None or (found.ended is not None and found.began < ended)
    overlaps = lasts_as_long and (found.ended is None or drift.episode.began < found.ended)
    return drift.category == found.category and overlaps


def _as_drift(found: Break, metric: MetricHistory, window: int) -> Drift:
    categories = np.array([case.category for case in metric.grid.cases], object)
    columns = np.flatnonzero((categories == found.category) | (found.category is None))
    before, after = (level[columns] for level in levels(metric.grid.scores, found, window))
    episode = Episode(found.began, found.raised, found.ended, before, after)
    return Drift(found.category, episode, columns.tolist())


def latest_outcomes(drift: Drift, again: Suspects) -> dict[int, Outcome]:
    """By column: how each broken case came out when it was last asked again during the drift."""
    began, ended, broken = drift.episode.began, drift.episode.ended, set(drift.broken())
    runs = (run for run in sorted(again) if began <= run and (ended is None or run < ended))
    return {
        column: suspect.outcome
        for run in runs
        for column, suspect in again[run].items()
        if column in broken
    }
