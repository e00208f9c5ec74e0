"""People's verdicts on a run's answers. They lie beside the record, outside its digest."""

import random
from collections.abc import Iterable
from datetime import datetime

import msgspec
from filelock import FileLock

from evalkeel.base.clock import now
from evalkeel.base.errors import InputError
from evalkeel.base.files import replacing
from evalkeel.base.validation import Share
from evalkeel.record.directory import RunRecord

LABELS = "labels.jsonl"
_PASS_MARK = 0.5

RowKey = tuple[str, int]
"""A case's id, and the repeat."""
LabelKey = tuple[str, int, str | None]
"""A case's id, the repeat, and the metric."""


class Label(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    repeat: int = 0
    score: Share
    """1 for right and 0 for wrong, or a grade between them."""
    metric: str | None = None
    """The one metric that it is about. None for the answer as a whole."""
    note: str = ""
    timestamp: datetime = msgspec.field(default_factory=now)

    @property
    def passed(self) -> bool:
        return self.score >= _PASS_MARK

    @property
    def key(self) -> LabelKey:
        return self.id, self.repeat, self.metric


def read_labels(record: RunRecord, metric: str | None = None) -> dict[RowKey, Label]:
    """Each row's last label for one metric, or else for the answer as a whole."""
    return {key[:2]: label for key, label in all_labels(record).items() if label.metric == metric}


def all_labels(record: RunRecord) -> dict[LabelKey, Label]:
    """The last label of each row and metric. A rescore has its source's answers, and its labels."""
    labels = {}
    if (source := record.meta.source_run) and (folder := record.path.parent / source).is_dir():
        labels = all_labels(RunRecord(folder))
    path = record.path / LABELS
    try:
        own = msgspec.json.Decoder(Label).decode_lines(path.read_bytes() if path.exists() else b"")
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}. Mend that line, or remove it.") from None
    return labels | {label.key: label for label in own}


def add_labels(record: RunRecord, labels: Iterable[Label]) -> None:
    """Earlier labels stay in the file, as a trail."""
    path = record.path / LABELS
    with FileLock(record.path / ".labels.lock"), replacing(path) as file:
        if path.exists():
            file.write(path.read_bytes().rstrip(b"\n") + b"\n")
        file.write(msgspec.json.Encoder().encode_lines(labels))


def review_order(count: int) -> list[int]:
    """The numbers of `count` rows, in one fixed shuffle: any start is a random sample."""
    return random.Random(0).sample(range(count), count)
