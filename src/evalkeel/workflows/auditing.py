"""Audit a suite by its runs. No model is asked."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from evalkeel.analysis.audit.findings import Audit, fill_in
from evalkeel.analysis.audit.outcomes import Histories
from evalkeel.base.errors import InputError
from evalkeel.base.validation import suggest
from evalkeel.history.lookup import Runs, find_runs
from evalkeel.record.directory import RunRecord, list_runs
from evalkeel.record.meta import RunMeta
from evalkeel.settings.project import Settings
from evalkeel.workflows.metrics import check_metric

LAST_RUNS = 30

log = logging.getLogger(__name__)


def audit(
    runs: Runs = (),
    *,
    suite: str | None = None,
    metric: str | None = None,
    last: int = LAST_RUNS,
    settings: Settings | None = None,
    **options: Any,
) -> Audit:
    """Audit these runs together, or else the `last` runs of each model in the history.

    `suite` is a suite's name, and is needed where the history has several.
    """
    settings = (settings or Settings.load()).override(**options)
    found = runs_by_suite(runs, suite, last, settings)
    if len(found) > 1:
        raise InputError(f"the history has several suites: {', '.join(found)}. Name one as suite=.")
    [records] = found.values()
    check_metric(metric, *(record.meta for record in records))
    return audit_runs(records, metric, settings, named=bool(runs))


def runs_by_suite(
    runs: Runs, suite: str | None, last: int, settings: Settings
) -> dict[str, list[RunRecord]]:
    """Oldest first. A named run that was edited is refused; one of the history is left out."""
    if last < 1:
        raise InputError(f"--last is {last}. Give 1 or more.")
    if not runs:
        return _history(suite, last, settings)
    if suite is not None:
        raise InputError("name runs, or a suite's history, but not both.")
    records = list(find_runs(runs, settings.results_dir))
    for record in records:
        if not record.check_digest():
            raise InputError(f"run '{record.run_id}' is not finished. Resume it first.")
        if record.meta.repaired_digests:
            raise InputError(_was_edited(record))
    records = _answers_once(records, records)
    return {records[-1].meta.dataset_info.name: records}


def audit_runs(
    records: Sequence[RunRecord], metric: str | None, settings: Settings, *, named: bool
) -> Audit:
    """The cases are the latest run's. Runs that were named bring all of theirs."""
    histories, newest_first = Histories(), sorted(records, key=_cases_dated, reverse=True)
    for record in newest_first if named else newest_first[:1]:
        histories.define(record.suite(), record.rows())
    for place, record in reversed(list(enumerate(records))):
        histories.add(place, record.meta, record.rows())
    newest = newest_first[0].meta
    found = Audit(
        suite=newest.dataset_info.name,
        cases=len(histories.cases),
        runs=[record.run_id for record in records],
        models=sorted({record.meta.model_info.name for record in records}),
        tolerance=settings.tolerance,
    )
    fill_in(found, histories, newest.prompt_info.variables, metric)
    return found


def _history(suite: str | None, last: int, settings: Settings) -> dict[str, list[RunRecord]]:
    every = [record for record in list_runs(settings.results_dir) if record.finished]
    metas = {record.run_id: record.meta for record in every}
    counted = [record for record in every if _counts(record.meta, metas)]
    names = {record.meta.dataset_info.name for record in counted}
    if suite is not None and names and suite not in names:
        raise InputError(f"no series has the suite '{suite}'. {suggest(suite, names)}")
    found: dict[str, list[RunRecord]] = {}
    taken: Counter[tuple[str, str]] = Counter()
    for record in reversed(_answers_once(counted, every)):
        series = record.meta.series
        if suite in (None, series[0]) and taken[series] < last and _is_sound(record):
            taken[series] += 1
            found.setdefault(series[0], []).insert(0, record)
    if not found:
        raise InputError(
            f"there is no sound run of a whole suite in {settings.results_dir}. Make one, check "
            "--dir, or name the runs to audit."
        )
    return dict(sorted(found.items()))


def _counts(meta: RunMeta, metas: dict[str, RunMeta]) -> bool:
    """Runs in trends do. So does a rescore of one on mended cases, in that run's place."""
    source = metas.get(meta.source_run or "")
    if meta.in_trends or source is None or meta.partial or source.created >= meta.created:
        return meta.in_trends
    return source.dataset_info.hash != meta.dataset_info.hash and _counts(source, metas)


def _answers_once(records: Sequence[RunRecord], known: Sequence[RunRecord]) -> list[RunRecord]:
    """Oldest first. Of the runs that score the same answers, the last one stands for them all."""
    origins: dict[str, str] = {}
    for meta in sorted((record.meta for record in known), key=lambda meta: meta.created):
        source = meta.replaces.run_ids[0] if meta.replaces else meta.source_run or meta.run_id
        origins[meta.run_id] = origins.get(source, source)
    kept = {origins[record.run_id]: record for record in sorted(records, key=_cases_dated)}
    return sorted(kept.values(), key=lambda record: (record.meta.timestamp, record.meta.created))


def _cases_dated(record: RunRecord) -> tuple[datetime, datetime]:
    """A rescore has old answers, but its cases and evaluators are those of its own day."""
    meta = record.meta
    if meta.replaces:
        return meta.timestamp, meta.replaces.rescored_at
    return meta.created if meta.source_run else meta.timestamp, meta.created


def _is_sound(record: RunRecord) -> bool:
    try:
        record.check_digest()
    except InputError as error:
        log.warning("%s", error)
        return False
    if record.meta.repaired_digests:
        log.warning("%s", _was_edited(record))
    return not record.meta.repaired_digests


def _was_edited(record: RunRecord) -> str:
    return (
        f"run '{record.run_id}' was changed after it finished, and then resumed, so no audit "
        "rests on it."
    )
