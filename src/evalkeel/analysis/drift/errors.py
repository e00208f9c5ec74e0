"""The runs of a series that have more unscored rows than its history explains."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from evalkeel.analysis.columns import Indexes
from evalkeel.analysis.compare.error_rates import rises_in
from evalkeel.analysis.drift.evidence import Scores

Subject = str | None
"""A category, or None for the whole suite."""

_FEWEST_EXTRA_ERRORS = 3  # fewer prove nothing, so most runs need no test
_GOLDEN = 0.6180339887


class ErrorWatch:
    """Takes a series' runs in order, each as the share of each case's rows that went unscored.

    A run is tested against the median run of the window. That is a real run, with its stray
    errors, and is neither a lucky one nor one that has crept up with the latest. Runs whose errors
    rose stay out of the window, so a lasting fault never becomes normal.
    """

    def __init__(self, members: Mapping[str, Indexes], units: Indexes, window: int) -> None:
        self._members, self._units = dict(members), units
        self._cases: dict[Subject, Indexes] = {None: np.arange(len(units))}
        self._cases.update(members.items())
        self._normal = {name: deque[tuple[float, Scores]](maxlen=window) for name in self._cases}

    def restart(self, subjects: Collection[Subject]) -> None:
        """The next run sets the level of these, and so of the whole suite."""
        for subject, normal in self._normal.items():
            if subjects and (subject is None or subject in subjects or None in subjects):
                normal.clear()

    def add(self, unscored: Scores, repeats: int) -> dict[Subject, float]:
        """The usual share of errors in each subject where this run has too many."""
        rises = dict(self._rises(unscored, repeats, list(self._members)))
        rises = rises or dict(self._rises(unscored, repeats, [None]))
        for subject, cases in self._cases.items():
            own = unscored[cases]
            known = own[~np.isnan(own)]
            if known.size and not (rises and (subject is None or {subject, None} & set(rises))):
                self._normal[subject].append((float(known.sum()) / known.size, own))
        return rises

    def _rises(
        self, unscored: Scores, repeats: int, subjects: Sequence[Subject]
    ) -> Iterator[tuple[Subject, float]]:
        if np.nansum(unscored) * repeats < _FEWEST_EXTRA_ERRORS:
            return
        usual, levels = np.full(len(unscored), np.nan), {}
        for subject in subjects:
            if runs := sorted(self._normal[subject], key=lambda run: run[0]):
                levels[subject], usual[self._cases[subject]] = runs[len(runs) // 2]
        # The runs may differ in repeats, so fractions of a row are rounded up and down in turn.
        rounding = 0.01 + 0.98 * (np.arange(len(usual)) * _GOLDEN % 1)
        known = ~np.isnan(usual + unscored)
        before, after = (
            np.where(known, shares * repeats + rounding, 0).astype(np.int64)
            for shares in (usual, unscored)
        )
        extra = after - before
        if all(extra[self._cases[subject]].sum() < _FEWEST_EXTRA_ERRORS for subject in levels):
            return
        whole = None in subjects
        members = {"": self._cases[None]} if whole else self._members
        for rise in rises_in(before, after, (repeats, repeats), members, self._units):
            if whole or rise.category is not None:
                subject = None if whole else rise.category
                yield subject, levels[subject]
