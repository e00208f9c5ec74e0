"""What the measurements share: reading rows, splitting them by question, and counting."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]


class Measurement(NamedTuple):
    name: str
    rows: int
    value: float
    """On all rows: a percentage, unless the name says otherwise."""
    target: float | None = None
    held_out: float | None = None
    """The same on the questions that nobody read while writing the rules."""
    disagreements: Sequence[Row] = ()
    """Rows for `--show`. Held-out rows stay out of it."""


def read_rows(path: Path) -> list[Row]:
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(row: Row) -> bool:
    """True for about half of the questions. All answers to one question fall on one side."""
    return zlib.crc32(str(row["id"]).encode()) % 2 == 1


def percent(outcomes: Iterable[bool]) -> float | None:
    counted = list(outcomes)
    return 100 * sum(counted) / len(counted) if counted else None


def agreement(
    name: str, rows: Iterable[Row], passes: Callable[[Row], bool], target: float | None = None
) -> Measurement:
    """The share of labelled rows on which `passes(row)` equals the label."""
    judged = [(row, passes(row) == row["label"]) for row in rows if row["label"] is not None]
    return Measurement(
        name,
        len(judged),
        percent(agrees for _, agrees in judged) or 0.0,
        target,
        percent(agrees for row, agrees in judged if is_held_out(row)),
        [row for row, agrees in judged if not agrees and not is_held_out(row)],
    )
