"""The one reader of stored rows and reports. It brings format 1 up to date as it reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Flag
from evalkeel.record.row import Row

# Format 1 did not say which flags were the evaluator's. These were the answer's.
_ANSWER_FLAGS = (Flag.CUT_OFF, Flag.EMPTY, Flag.REFUSED, Flag.FILTERED, Flag.CACHED)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError)
_decode = msgspec.json.Decoder(Row).decode


class Line(NamedTuple):
    start: int
    end: int
    row: Row | None
    """None if the line is damaged."""


class RowFile:
    """A `raw_results.jsonl`, read in order or by the places of its lines."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = path.open("rb", buffering=1 << 16)
        except OSError as error:
            raise damaged(path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def rows(self) -> Iterator[Row]:
        """Every line's row. A damaged one is an `InputError`."""
        self._file.seek(0)
        try:
            yield from map(_upgraded_row, self._file)
        except _UNREADABLE as error:
            raise damaged(self._path, error) from None

    def lines(self, start: int = 0) -> Iterator[Line]:
        """The whole lines from `start` on. One that is torn, or still being written, ends them."""
        self._file.seek(start)
        for text in self._file:
            if not text.endswith(b"\n"):
                return
            yield Line(start, start := start + len(text), _row_or_none(text))

    def latest(self) -> dict[tuple[str, int], int]:
        """Where the last sound line of each case and repeat starts."""
        return {(row.id, row.repeat): start for start, _, row in self.lines() if row}

    def row_at(self, start: int) -> Row | None:
        return _row_or_none(self.text_at(start))

    def text_at(self, start: int) -> bytes:
        self._file.seek(start)
        return self._file.readline()


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged: {cause}. Restore it from a copy.")


def upgraded_report(report: dict[str, Any]) -> dict[str, Any]:
    """A report of any format, with the keys that format 1 lacked."""
    report.setdefault("metrics", {})
    report.setdefault("must_pass_failed", [])
    report.setdefault("user_cost", 0.0)
    if not report.get("pass_at_k"):  # With repeats, only the rows can give it.
        report.setdefault("pass_hat_k", {})
    # A user's own evaluator may have raised the flag. Then only the rows can give the figures.
    if "unsure" not in report and Flag.UNSURE not in report.get("flags", ()):
        for column in (report, *report["metrics"].values()):
            slices = (column.get(kind, {}) for kind in ("categories", "difficulties", "tags"))
            for figures in (column, *(each for named in slices for each in named.values())):
                accuracy = figures.get("accuracy")
                bounds = None if accuracy is None else [accuracy, accuracy]
                figures.update(unsure=0, unsettled=0, accuracy_range=bounds)
    return report


def _row_or_none(text: bytes) -> Row | None:
    try:
        return _upgraded_row(text)
    except _UNREADABLE:
        return None


def _upgraded_row(text: bytes) -> Row:
    row = _decode(text)
    if not row.attempt:
        row.attempt, row.reason = 1, "planned"
        row.evaluator_flags = tuple(flag for flag in row.flags if flag not in _ANSWER_FLAGS)
    return row
