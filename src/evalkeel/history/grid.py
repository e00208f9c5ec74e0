"""Runs by cases, as arrays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalkeel.history.database import Session
from evalkeel.history.saving import CACHED, CUT_OFF, REFUSED, UNANSWERED

Matrix = NDArray[np.float32]
_IDS_IN_A_QUERY = 500


class GridCase(NamedTuple):
    id: str
    case_hash: str
    evaluator_hash: str
    category: str
    group: str | None


_decode_cases = msgspec.msgpack.Decoder(list[GridCase]).decode


@dataclass(frozen=True)
class Grid:
    """Each array has a row for each run and a column for each case, with repeats averaged.

    The cases are those of the last run. A cell is NaN where the row has no such figure, or where
    the case was absent, different or scored in another way.
    """

    run_ids: Sequence[str]
    cases: Sequence[GridCase]
    scores: Matrix
    latencies: Matrix
    output_tokens: Matrix
    refused: Matrix
    cut_off: Matrix
    unscored: Matrix

    def histogram(self) -> list[int]:
        """The last run's cases in each tenth of the scale."""
        scores = self.scores[-1][~np.isnan(self.scores[-1])]
        # Stored as float32, 0.7 is a hair under 0.7.
        tenths = np.minimum(10 * scores + 1e-5, 9).astype(int)
        counts: list[int] = np.bincount(tenths, minlength=10).tolist()
        return counts


def read_grid(session: Session, run_ids: Sequence[str], *, cached: bool) -> Grid:
    parts = defaultdict(list)
    for run_id, *part in _stored_parts(session, run_ids):
        parts[run_id].append(part)

    def listed(case_list: str) -> list[GridCase]:
        [(packed,)] = session.run("SELECT cases FROM eval_case_lists WHERE hash = ?", case_list)
        return _decode_cases(packed)

    last = parts[run_ids[-1]] if run_ids else []
    cases = list({case.id: case for part in last for case in listed(part[0])}.values())
    places = Places(cases)

    @cache
    def columns_of(case_list: str) -> NDArray[np.intp]:
        return np.array([places.find(case) for case in listed(case_list)], np.intp)

    cells = np.full((6, len(run_ids), len(cases)), np.nan, np.float32)
    for row, run_id in enumerate(run_ids):
        if parts[run_id]:
            case_lists, *packed = zip(*parts[run_id], strict=True)
            columns = np.concatenate([columns_of(case_list) for case_list in case_lists])
            figures = _figures(cached, *map(b"".join, packed))
            cells[:, row] = _means(figures, columns, len(cases))
    return Grid(run_ids, cases, *cells)


class Places:
    """A case keeps its history when only its id changes. Copies of a case keep their own."""

    def __init__(self, cases: Sequence[GridCase]) -> None:
        self._nowhere = len(cases)
        self._by_id = {case[:3]: column for column, case in enumerate(cases)}
        self._by_content = {case[1:3]: column for column, case in enumerate(cases)}

    def find(self, case: GridCase) -> int:
        """Its column, or the one after the last."""
        return self._by_id.get(case[:3], self._by_content.get(case[1:3], self._nowhere))


def _stored_parts(session: Session, run_ids: Sequence[str]) -> Iterator[Any]:
    for start in range(0, len(run_ids), _IDS_IN_A_QUERY):
        some = run_ids[start : start + _IDS_IN_A_QUERY]
        yield from session.run(
            "SELECT run_id, case_list, scores, flags, latencies, output_tokens "
            "FROM eval_columns JOIN eval_runs USING (run_no) "
            f"WHERE run_id IN ({', '.join('?' * len(some))}) ORDER BY run_no, part",
            *some,
        )


def _figures(cached: bool, scores: bytes, flags: bytes, latencies: bytes, tokens: bytes) -> Matrix:
    bits = np.frombuffer(flags, np.uint8)
    measured = np.frombuffer(scores + latencies + tokens, np.float32).reshape(3, -1)
    figures = np.vstack([measured, bits & REFUSED > 0, bits & CUT_OFF > 0, np.isnan(measured[0])])
    figures[:-1, bits & UNANSWERED > 0] = np.nan
    if not cached:
        figures[:, bits & CACHED > 0] = np.nan
    return figures


def _means(figures: Matrix, columns: NDArray[np.intp], width: int) -> NDArray[np.floating]:
    """Column `width` collects the rows that belong to none."""
    if np.array_equal(columns, np.arange(width)):
        return figures
    known = ~np.isnan(figures)
    sums = [np.bincount(columns, line, width + 1) for line in np.where(known, figures, 0)]
    counts = [np.bincount(columns, line, width + 1) for line in known]
    with np.errstate(invalid="ignore"):
        means: NDArray[np.floating] = np.divide(sums, counts)
    return means[:, :width]
