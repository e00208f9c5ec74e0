"""What the history gives back."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.core.score import UNNAMED, Status
from evalkeel.record.directory import RunRecord
from evalkeel.record.meta import Replaces, RunKind
from evalkeel.record.reader import upgraded_report
from evalkeel.record.row import Row
from evalkeel.record.summary import summarise

if TYPE_CHECKING:
    from evalkeel.record.summary import MetricReport, Report
else:
    Report = dict[str, Any]  # as it was stored, whichever version wrote it

Series = tuple[str, str]
"""A suite's name and a model's name."""


class IndexedRun(msgspec.Struct, frozen=True, kw_only=True):
    run_id: str
    suite: str
    model: str
    kind: RunKind
    timestamp: datetime
    in_trends: bool
    model_version: str | None
    served_model: str | None
    suite_path: str | None
    suite_hash: str
    model_hash: str
    prompt_hash: str
    evaluator_hash: str
    report: Report
    replaces: Replaces | None = None
    must_pass_failed: dict[str, list[str]] = {}
    """By metric: the ids of the cases in which it must pass, and did not."""

    def __post_init__(self) -> None:
        upgraded_report(cast(dict[str, Any], self.report))

    @classmethod
    def of(cls, record: RunRecord) -> "IndexedRun":
        """The digest does not cover `report.json`, so the figures are taken from the rows."""
        meta, report = record.meta, record.report()
        if not record.written_here:
            report = summarise(meta, record.rows(), record.check_digest())
        return cls(
            run_id=meta.run_id,
            suite=meta.dataset_info.name,
            model=meta.model_info.name,
            kind=meta.kind,
            timestamp=meta.timestamp,
            in_trends=meta.in_trends,
            model_version=meta.model_version,
            served_model=next(iter(meta.model_info.served_models), None),
            suite_path=meta.dataset_info.path,
            suite_hash=meta.dataset_info.hash,
            model_hash=meta.model_info.hash,
            prompt_hash=meta.prompt_info.hash,
            evaluator_hash=meta.evaluator_info.hash,
            report=report,
            replaces=meta.replaces,
            must_pass_failed=_must_pass_failed(record) if report["must_pass_failed"] else {},
        )

    @property
    def run_ids(self) -> tuple[str, ...]:
        """Its own id, after those of the runs that it replaces."""
        return *(self.replaces.run_ids if self.replaces else ()), self.run_id

    def metric_report(self, name: str | None) -> "MetricReport | None":
        """The figures of a metric, by its name in this run. An only evaluator is `UNNAMED`."""
        metrics = self.report["metrics"] or {UNNAMED: self.report}
        return None if name is None else metrics.get(name)


def _must_pass_failed(record: RunRecord) -> dict[str, list[str]]:
    failed: dict[str, dict[str, None]] = {}
    for row in record.rows():
        for name, score in row.metric_scores().items():
            if score.must_pass and not score.passed:
                failed.setdefault(name, {})[row.id] = None
    return {name: list(ids) for name, ids in failed.items()}


class SeriesInfo(msgspec.Struct, frozen=True):
    suite: str
    model: str
    runs: int
    latest: IndexedRun

    @property
    def series(self) -> Series:
        return self.suite, self.model


class CaseRow(msgspec.Struct, frozen=True):
    """One row of one case."""

    run_id: str
    timestamp: datetime
    case_id: str
    repeat: int
    status: Status
    score: float | None
    latency_s: float | None
    output_tokens: int | None
    line_start: int

    def row(self, results_dir: Path) -> Row | None:
        """The whole row, with its answer. None if the run's folder is gone or has changed."""
        with suppress(InputError), RunRecord(results_dir / self.run_id).row_file() as file:
            row = file.row_at(self.line_start)
            if row and (row.id, row.repeat) == (self.case_id, self.repeat):
                return row
        return None


class MetricPoint(TypedDict):
    score: float | None
    count: int


class TrendPoint(TypedDict):
    date: str
    """The day in UTC."""
    suite: str
    model: str
    category: str
    score: float | None
    count: int
    """Scored rows."""
    latency: float | None
    """The mean, in seconds."""
    runs: int
    metrics: dict[str, MetricPoint]
    """By the names that metrics have in the series' latest run. Empty if they have none."""


def trend_of_metric(trend: Iterable[TrendPoint], metric: str) -> list[TrendPoint]:
    """The points that have this metric, with its score and count as their own."""
    return [
        {**point, "score": own["score"], "count": own["count"], "metrics": {metric: own}}
        for point in trend
        if (own := point["metrics"].get(metric))
    ]
