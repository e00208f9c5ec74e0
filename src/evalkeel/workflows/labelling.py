"""Labels from a spreadsheet, and a blind sheet for people to fill in."""

import math
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evalkeel.base.documents import parse_json, reading
from evalkeel.base.errors import InputError
from evalkeel.record.directory import RunRecord
from evalkeel.record.labels import Label, LabelKey, RowKey, add_labels, read_labels, review_order
from evalkeel.report.export.spreadsheet import csv_file, write_csv
from evalkeel.suite.readers.sources import open_source
from evalkeel.suite.readers.spellings import field_of
from evalkeel.workflows.metrics import check_metric

_HEADINGS = ("label", "human_label", "标注", "人工标注", "标签", "是否正确")
_RIGHT = "true yes y pass passed right correct ok ✓ ✔ √ 是 对 對 正确 正確 通过 合格"
_WRONG = (
    "false no n fail failed wrong incorrect x ✗ ✘ × 否 错 錯 错误 錯誤 不对 不正确 不通过 不合格"
)
_WORDS = dict.fromkeys(_RIGHT.split(), 1.0) | dict.fromkeys(_WRONG.split(), 0.0)


class Sheet(NamedTuple):
    """How to read a file of labels."""

    column: str | None = None
    scale: tuple[float, float] = (0, 1)
    encoding: str | None = None
    metric: str | None = None
    """What a label is about, unless its row has a `metric`. None for the answer as a whole."""


PLAIN = Sheet()


def label_score(value: object, scale: tuple[float, float] = (0, 1)) -> float | None:
    """A label as people write it, from 0 to 1. None for a blank."""
    text = unicodedata.normalize("NFKC", "" if value is None else str(value)).strip(" .。").lower()
    if not text or text in _WORDS:
        return _WORDS.get(text)
    low, high = scale
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not low <= number <= high or low == high:
        raise InputError(
            f"'{text[:40]}' is not a label. Write yes or no, 对 or 错, or a number from {low:g} to "
            f"{high:g}; for other grades give their range, such as --scale 1 5."
        )
    return (number - low) / (high - low)


def read_sheet(record: RunRecord, path: Path, sheet: Sheet = PLAIN) -> list[Label]:
    """The labels in a table or JSON file with `id` and `label`, or every fault in it."""
    check_metric(sheet.metric, record.meta)
    keys = _RowLookup(record)
    labels: dict[LabelKey, Label] = {}
    faults: list[str] = []
    with reading(path), open_source(path, sheet.encoding, {}) as source:
        for number, row in source.rows:
            try:
                if isinstance(row, InputError):
                    raise row
                cells = row if isinstance(row, dict) else parse_json(row, dict[str, Any])
                label = _label(cells, sheet, keys, record)
                if label and labels.setdefault(label.key, label).score != label.score:
                    raise InputError(f"case '{label.id}' has another label above. Keep one.")
            except InputError as error:
                faults += error.at(f"{source.unit} {number}").faults
        if faults:
            raise InputError(*faults)
        if not labels:
            headings = f"'{sheet.column}'" if sheet.column else "'label', or give --column"
            raise InputError(f"it has no labels. Put them in a column headed {headings}.")
    return list(labels.values())


def import_labels(record: RunRecord, path: Path, sheet: Sheet = PLAIN) -> int:
    """Keep a file's labels beside the run, all or none, and say how many."""
    labels = read_sheet(record, path, sheet)
    add_labels(record, labels)
    return len(labels)


class _RowLookup:
    """A run's rows, by their ids as a spreadsheet gives them back: `007` returns as `7`."""

    def __init__(self, record: RunRecord) -> None:
        self._exact = {(row.id, row.repeat) for row in record.rows()}
        self._models = {str(case.metadata.get("model") or "") for case in record.suite()} - {""}
        self._retyped: dict[RowKey, list[str]] = {}
        for case_id, repeat in self._exact:
            if case_id.startswith("0") and case_id.isdigit():
                self._retyped.setdefault((case_id.lstrip("0") or "0", repeat), []).append(case_id)

    def is_of_this_model(self, model: object) -> bool:
        """A file of several models' answers was scored as one run for each."""
        return not (model and self._models) or str(model) in self._models

    def find(self, text: str, repeat: int) -> str:
        for case_id in (text, text.removeprefix("'")):
            if (case_id, repeat) in self._exact:
                return case_id
        if len(found := self._retyped.get((text, repeat), [])) == 1:
            return found[0]
        raise InputError(f"the run has no row for case '{text[:80]}', repeat {repeat}.")


def _label(
    row: Mapping[str, Any], sheet: Sheet, keys: _RowLookup, record: RunRecord
) -> Label | None:
    cells = {key.strip().lower().replace(" ", "_"): value for key, value in row.items()}
    headings = (sheet.column.strip().lower().replace(" ", "_"),) if sheet.column else _HEADINGS
    score = label_score(next((cells[h] for h in headings if h in cells), None), sheet.scale)
    if score is None or not keys.is_of_this_model(cells.get("model")):
        return None
    case_id = next((value for key, value in row.items() if field_of(key) == "id"), None)
    repeat = str(cells.get("repeat", "" if record.meta.repeats > 1 else 0))
    if case_id in (None, "") or not repeat.isdecimal():
        raise InputError(
            "a label needs the 'id' of its case, and its 'repeat' if the run has them."
        )
    found = keys.find(str(case_id), int(repeat))
    metric = sheet.metric
    if record.meta.evaluator_info.metric_names and (
        named := str(cells.get("metric") or "").strip()
    ):
        check_metric(metric := named, record.meta)
    note = str(cells.get("note") or "")
    return Label(id=found, repeat=int(repeat), score=score, metric=metric, note=note)


def write_sample(record: RunRecord, path: Path, size: int, metric: str | None = None) -> None:
    """Write random rows that have no label yet, for `metric` if given, without their scores."""
    check_metric(metric, record.meta)
    done = read_labels(record, metric)
    scores = ((row, row.metric_scores().get(metric) if metric else row) for row in record.rows())
    keys = [(row.id, row.repeat) for row, own in scores if own and own.score is not None]
    chosen = [keys[n] for n in review_order(len(keys)) if keys[n] not in done][:size]
    place = {key: number for number, key in enumerate(chosen)}
    rows = sorted(
        (row for row in record.rows() if (row.id, row.repeat) in place),
        key=lambda row: place[row.id, row.repeat],
    )
    blank = ({"metric": metric} if metric else {}) | {"label": "", "note": ""}
    with csv_file(path) as file:
        write_csv(
            file,
            ("id", "repeat", "prompt", "reference", "response", *blank),
            (
                (
                    r.id,
                    r.repeat,
                    r.prompt,
                    r.reference,
                    r.prediction or r.tool_calls,
                    *blank.values(),
                )
                for r in rows
            ),
        )
