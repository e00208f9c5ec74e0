"""Check a run's evaluator against people's labels."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from evalkeel.analysis.calibration import (
    Calibration,
    LabelledScores,
    MetricCalibration,
    calibration,
)
from evalkeel.base.errors import InputError
from evalkeel.record.directory import RunRecord, RunReference
from evalkeel.record.labels import Label, RowKey, all_labels
from evalkeel.record.tally import wilson
from evalkeel.settings.project import Settings
from evalkeel.workflows.labelling import Sheet, label_score, read_sheet
from evalkeel.workflows.metrics import check_metric

_FEW_LABELS = 50
_SURELY_NOT_CHANCE = 3.5


class NoLabels(InputError):
    """There is nothing to calibrate against yet."""


def calibrate(
    run: RunReference,
    labels: str | PathLike[str] | None = None,
    *,
    metric: str | None = None,
    column: str | None = None,
    scale: tuple[float, float] = (0, 1),
    settings: Settings | None = None,
    **options: Any,
) -> Calibration:
    """Measure the run's verdicts, and each named metric, against people's labels.

    The labels are the file `labels`; or else the run's own, over its recorded rows' `label`.
    `metric` is the one to report in full, and the one that `labels` or `column` is about.
    """
    settings = (settings or Settings.load()).override(**options)
    record = RunRecord.find(run, settings.results_dir)
    check_metric(metric, record.meta)
    sheet, notes = Sheet(column, scale, settings.encoding, metric), []
    if labels:
        given = read_sheet(record, Path(labels), sheet)
    else:
        given = list(_recorded_labels(record, sheet))
        if given:
            notes.append(f"{len(given):,} labels are the scored file's own '{column or 'label'}'.")
        given += all_labels(record).values()
    by_metric: dict[str | None, dict[RowKey, Label]] = {}
    for label in given:
        by_metric.setdefault(label.metric, {})[label.id, label.repeat] = label
    names = (None, *record.meta.evaluator_info.metric_names)
    found = {name: own for name in names if (own := _calibrated(record, name, by_metric, notes))}
    # Where only metrics were labelled, the first of them leads.
    metric = metric or next(iter(found), None)
    if metric not in found:
        flag = f" --metric {metric}" if metric else ""
        raise NoLabels(
            f"run '{record.run_id}' has no labels on scored rows. Label some on the dashboard's "
            f"Review page, or in a sheet: evalkeel labels {record.run_id}{flag} --sample sheet.csv"
        )
    metrics = {name: own for name, own in found.items() if name}
    return Calibration(
        **asdict(found[metric]), run_id=record.run_id, metric=metric, metrics=metrics
    )


def _calibrated(
    record: RunRecord,
    metric: str | None,
    by_metric: dict[str | None, dict[RowKey, Label]],
    notes: list[str],
) -> MetricCalibration | None:
    """A metric without labels is measured against those of whole answers. None with neither."""
    labels, whole = by_metric.get(metric, {}), by_metric.get(None, {})
    if len(names := record.meta.evaluator_info.metric_names) == 1:  # it is the whole verdict
        labels = whole | by_metric.get(names[0], {})
    if not (used := labels or whole):
        return None
    scored = LabelledScores.of(record.rows(), used, metric)
    if not len(scored.labelled().case):
        return None
    notes = [*notes, *_cautions(scored, len(used))]
    if not labels:
        notes.insert(0, f"'{metric}' has no labels of its own, so these are of the whole answers.")
    return calibration(scored, notes, own_labels=bool(labels))


def _recorded_labels(record: RunRecord, sheet: Sheet) -> Iterator[Label]:
    """A case's label is about its recorded response, and says nothing of a fresh answer."""
    if record.meta.model_info.spec:
        return
    for case in record.suite():
        for repeat, trial in enumerate(case.trials or [case]):
            try:
                score = label_score(trial.metadata.get(sheet.column or "label"), sheet.scale)
            except InputError as error:
                raise error.at(f"case '{case.id}'") from None
            if score is not None:
                metric = sheet.metric if sheet.column else None
                yield Label(id=case.id, repeat=repeat, score=score, metric=metric)


def _cautions(scored: LabelledScores, labels: int) -> Iterator[str]:
    sample = scored.labelled()
    size, overall = len(sample.case), float(scored.passed.mean())
    if labels > size:
        yield f"{labels - size} labels are on rows with no score, and are left out."
    if size < _FEW_LABELS:
        yield f"{size} labels are few. About 200 give intervals to act on."
    low, high = wilson(float(sample.passed.mean()), size, _SURELY_NOT_CHANCE)
    if not low <= overall <= high:
        yield (
            f"The labels are not a random sample: {sample.passed.mean():.0%} of the labelled rows "
            f"passed, and {overall:.0%} of all. Agreement, bias and the intervals will mislead."
        )
