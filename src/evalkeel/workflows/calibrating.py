"""Check a run's evaluator against people's labels."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from evalkeel.analysis.calibration import Calibration, Scored, calibration
from evalkeel.base.errors import InputError
from evalkeel.record.directory import RunRecord, RunReference
from evalkeel.record.labels import Label, RowKey, read_labels
from evalkeel.record.tally import wilson
from evalkeel.settings.project import Settings
from evalkeel.workflows.labelling import Sheet, label_score, read_sheet

_FEW_LABELS = 50
_SURELY_NOT_CHANCE = 3.5


class NoLabels(InputError):
    """There is nothing to calibrate against yet."""


def calibrate(
    run: RunReference,
    labels: str | PathLike[str] | None = None,
    *,
    column: str | None = None,
    scale: tuple[float, float] = (0, 1),
    settings: Settings | None = None,
    **options: Any,
) -> Calibration:
    """Use the file `labels`; or else the run's own labels, over its recorded rows' `label`."""
    settings = (settings or Settings.load()).override(**options)
    record = RunRecord.find(run, settings.results_dir)
    notes = []
    if labels:
        given = _by_row(read_sheet(record, Path(labels), Sheet(column, scale, settings.encoding)))
    else:
        given = _by_row(list(_recorded_labels(record, column or "label", scale)))
        if given:
            notes.append(f"{len(given):,} labels are the scored file's own '{column or 'label'}'.")
        given |= read_labels(record)
    scored = Scored.of(record.rows(), given)
    if not len(scored.labelled().case):
        raise NoLabels(
            f"run '{record.run_id}' has no labels on scored rows. Label some on the dashboard's "
            f"Review page, or in a sheet: evalkeel labels {record.run_id} --sample sheet.csv"
        )
    return calibration(record.run_id, scored, [*notes, *_cautions(scored, len(given))])


def _by_row(labels: list[Label]) -> dict[RowKey, Label]:
    return {(label.id, label.repeat): label for label in labels}


def _recorded_labels(record: RunRecord, key: str, scale: tuple[float, float]) -> Iterator[Label]:
    """A case's label is about its recorded response, and says nothing of a fresh answer."""
    if record.meta.model_info.spec:
        return
    for case in record.suite():
        try:
            score = label_score(case.metadata.get(key), scale)
        except InputError as error:
            raise error.at(f"case '{case.id}'") from None
        if score is not None:
            yield Label(id=case.id, score=score)


def _cautions(scored: Scored, labels: int) -> Iterator[str]:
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
