"""CSV that Excel and WPS open as it was written."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TextIO

import msgspec

from evalkeel.base.files import replacing
from evalkeel.record.directory import RunRecord
from evalkeel.record.row import Row

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_FIGURES = ("total_samples", "failed_samples", "coverage", "mean_score", "accuracy")


def write_csv(file: TextIO, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_cell, headings))
    writer.writerows(map(_cell, row) for row in rows)


@contextmanager
def csv_file(path: Path) -> Iterator[TextIO]:
    """UTF-8 with a byte order mark, without which Excel garbles Chinese."""
    with replacing(path) as raw:
        file = io.TextIOWrapper(raw, "utf-8-sig", newline="")
        yield file
        file.detach()


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, datetime):
        return value.isoformat()
    return msgspec.json.encode(value).decode() if value else None


def rows_table(records: Iterable[RunRecord]) -> tuple[Sequence[str], Iterator[Sequence[object]]]:
    rows = (
        (record.run_id, record.meta.model_info.name, *msgspec.structs.astuple(row))
        for record in records
        for row in record.rows()
    )
    return ("run_id", "model", *Row.__struct_fields__), rows


def metrics_table(records: Iterable[RunRecord]) -> tuple[Sequence[str], Iterator[Sequence[object]]]:
    """A line for each run, and one for each of its categories."""
    about = ("run_id", "timestamp", "suite", "model", "model_version", "partial")
    totals = ("latency_p50_s", "latency_p95_s", "input_tokens", "output_tokens", "cost")

    def lines() -> Iterator[Sequence[object]]:
        for record in records:
            report = record.report()
            latency, tokens = report["latency"], report["tokens"]
            used = (
                latency["p50"],
                latency["p95"],
                tokens["input"],
                tokens["output"],
                report["cost"],
            )
            for name, figures in [(None, report), *report["categories"].items()]:
                yield (
                    *map(report.get, about),
                    name,
                    *map(figures.get, _FIGURES),
                    *(figures["ci95"] or (None, None)),
                    *(used if name is None else [None] * len(used)),
                )

    return (*about, "category", *_FIGURES, "ci95_low", "ci95_high", *totals), lines()


def write_rows(path: Path, records: Iterable[RunRecord]) -> None:
    with csv_file(path) as file:
        write_csv(file, *rows_table(records))
