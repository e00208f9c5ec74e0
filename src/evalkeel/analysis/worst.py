"""What went worst in one run."""

import heapq
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

import msgspec

from evalkeel.record.row import Row


class FailedCase(msgspec.Struct, frozen=True):
    score: float
    """The mean over its repeats."""
    row: Row
    """Its lowest-scoring repeat."""


class ErrorGroup(msgspec.Struct):
    category: str
    status: str
    count: int
    first_id: str
    first_error: str | None


class Trouble(msgspec.Struct, frozen=True):
    failed_cases: int
    worst: list[FailedCase]
    errors: list[ErrorGroup]


def find_trouble(rows: Iterable[Row], most: int) -> Trouble:
    """The `most` lowest cases with a failed row, and the unscored rows by category."""
    errors: dict[tuple[str, str], ErrorGroup] = {}
    kept: list[tuple[float, int, FailedCase]] = []
    failed = 0
    for _, together in groupby(rows, attrgetter("id")):
        scored = []
        for row in together:
            if row.score is not None:
                scored.append(row)
            elif group := errors.get((row.category, row.status)):
                group.count += 1
            else:
                group = ErrorGroup(row.category, row.status, 1, row.id, row.error)
                errors[row.category, row.status] = group
        if not all(row.passed for row in scored):
            failed += 1
            mean = sum(row.score or 0 for row in scored) / len(scored)
            entry = (-mean, -failed, FailedCase(mean, min(scored, key=attrgetter("score"))))
            (heapq.heappush if len(kept) < most else heapq.heappushpop)(kept, entry)
    worst = [case for *_, case in sorted(kept, reverse=True)]
    return Trouble(failed, worst, sorted(errors.values(), key=lambda group: -group.count))
