"""The results of many cases as arrays."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from evalkeel.analysis.paired import Floats
from evalkeel.analysis.results import CaseResult

Indexes = NDArray[np.intp]


class Categorised(Protocol):
    """Anything with a case's category and group."""

    @property
    def category(self) -> str: ...

    @property
    def group(self) -> str | None: ...


class Scores:
    """One run's scores, with a row for each case. A case that is not scored counts as 0."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        scores = list(map(attrgetter("scores"), cases))
        self._repeats = np.fromiter(map(len, scores), np.intp)
        filled = np.arange(self._repeats.max(initial=1)) < self._repeats[:, None]
        self._sums = np.zeros(filled.shape)
        self._sums[filled] = np.fromiter(chain.from_iterable(scores), float)
        self._sums.cumsum(axis=1, out=self._sums)

    @property
    def scored(self) -> Floats:
        """1 for each case that has a score, and 0 for the others."""
        return (self._repeats > 0).astype(float)

    def means(self) -> Floats:
        return self._mean_of_first(self._repeats)

    def less(self, base: "Scores") -> Floats:
        """The differences to test: over as many repeats from each side, and 0 if one has none.

        A mean of five less a mean of one is skewed even if nothing changed.
        """
        shared = np.minimum(self._repeats, base._repeats)
        return (self._mean_of_first(shared) - base._mean_of_first(shared)) * (shared > 0)

    def _mean_of_first(self, repeats: Indexes) -> Floats:
        return self._sums[np.arange(len(repeats)), repeats - 1] / np.maximum(1, repeats)


def units_of(cases: Sequence[Categorised]) -> Indexes:
    """A number for each case's independent unit: its group, or else the case alone."""
    first: dict[str, int] = {}
    numbers = (
        index if case.group is None else first.setdefault(case.group, index)
        for index, case in enumerate(cases)
    )
    return np.fromiter(numbers, np.intp)


def members_by_category(cases: Sequence[Categorised]) -> dict[str, Indexes]:
    """The indexes of each category's cases, sorted by the category's name."""
    numbers = {name: n for n, name in enumerate(sorted({case.category for case in cases}))}
    codes = np.fromiter((numbers[case.category] for case in cases), np.intp)
    ends = np.bincount(codes).cumsum()[:-1]
    return dict(zip(numbers, np.split(codes.argsort(kind="stable"), ends), strict=True))
