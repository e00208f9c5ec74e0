"""Alerts about unscored rows: too many outright, or more than the series usually has."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evalkeel.alerts.series import SeriesHistory
from evalkeel.analysis.columns import members_by_category, units_of
from evalkeel.analysis.drift.errors import ErrorWatch, Subject
from evalkeel.base.errors import InputError
from evalkeel.history.alert_log import Alert
from evalkeel.history.entries import IndexedRun
from evalkeel.record.directory import RunRecord

_OUTAGE_COVERAGE = 0.5
_FEWEST_ROWS_OF_AN_OUTAGE = 5

Rises = dict[int, dict[Subject, float]]
"""By run: the usual share of errors in each subject that had too many."""


def coverage_alerts(history: SeriesHistory) -> Iterator[Alert]:
    rises = _rises(history)
    yield _of_the_suite(history, rises)
    yield from _of_categories(history, rises)


def _rises(history: SeriesHistory) -> Rises:
    """Test each run with enough scores. A baseline or an accepted run restarts the history."""
    grid, pinned = history.grid, history.pinned_run
    if not (grid.unscored > 0).any():
        return {}
    members, window = members_by_category(grid.cases), history.settings.drift.window_size
    watch, accepted = (
        ErrorWatch(members, units_of(grid.cases), window),
        history.accepted("coverage"),
    )
    if history.baseline:
        meta = history.baseline.meta
        shares = history.of_baseline(grid, lambda case: 1 - len(case.scores) / meta.repeats)
        watch.add(shares, meta.repeats)
    rises = {}
    for place in history.sound:
        if pinned is None or place > pinned:
            watch.restart([subject for subject, at in accepted.items() if at == place])
            rises[place] = watch.add(grid.unscored[place], history.runs[place].report["repeats"])
    return rises


def _of_the_suite(history: SeriesHistory, rises: Rises) -> Alert:
    last, report = len(history.runs) - 1, history.runs[-1].report
    well = [place for place in history.sound if None not in rises.get(place, ())]
    began = max(well, default=-1) + 1
    facts = {"rows": report["total_samples"], "error": report["stop_error"], **report["errors"]}
    if began <= last:
        facts |= _cause(history, last, None, rises)
    return history.alert(
        "coverage",
        min(began, last),
        last if began > last else None,
        history.settings.min_coverage,
        report["coverage"],
        severity="critical" if report["coverage"] < _OUTAGE_COVERAGE else "warning",
        metric=_metric_at_fault(history.runs[-1], None),
        facts=facts,
    )


def _of_categories(history: SeriesHistory, rises: Rises) -> Iterator[Alert]:
    """A small category can go unscored, as when its judge is down, in a run that has enough."""
    floor, runs, sound = history.settings.min_coverage, history.runs, history.sound
    if not sound:
        return
    for name, figures in runs[sound[-1]].report["categories"].items():
        out = [name in rises.get(at, ()) or _is_out(runs[at], name, floor) for at in sound]
        if True in out:
            length = [*reversed(out), False].index(False)
            cause = _cause(history, sound[-1], name, rises) if length else {}
            yield history.alert(
                "coverage",
                sound[-max(1, length)],
                None if length else sound[-1],
                floor,
                figures["coverage"],
                category=name,
                metric=_metric_at_fault(runs[sound[-1]], name),
                facts={"rows": figures["total_samples"], **cause},
            )


def _metric_at_fault(run: IndexedRun, category: Subject) -> str | None:
    """The metric with unscored rows there, if it is the only one of several."""
    metrics = run.report["metrics"]
    figures = {
        name: report if category is None else report["categories"].get(category)
        for name, report in metrics.items()
    }
    failing = [name for name, own in figures.items() if own and own["failed_samples"]]
    return failing[0] if len(failing) == 1 < len(metrics) else None


def _is_out(run: IndexedRun, category: str, floor: float) -> bool:
    figures = run.report["categories"].get(category)
    if not figures or figures["failed_samples"] < _FEWEST_ROWS_OF_AN_OUTAGE:
        return False
    return figures["coverage"] < min(floor, _OUTAGE_COVERAGE)


def _cause(history: SeriesHistory, place: int, subject: Subject, rises: Rises) -> dict[str, Any]:
    """The commonest error, and where it is. Only the run's folder holds its text."""
    run, errors = history.runs[place], Counter[tuple[str, str]]()
    with suppress(InputError):
        rows = RunRecord(history.results_dir / run.run_id).final_rows()
        errors.update(
            (row.category, row.error)
            for row in rows
            if row.error and subject in (None, row.category)
        )
    facts: dict[str, Any] = {}
    if (usual := rises.get(place, {}).get(subject)) is not None:
        figures = run.report if subject is None else run.report["categories"][subject]
        facts |= {"usual": round(usual, 6), "unscored": figures["failed_samples"]}
    if errors:
        [((facts["error_category"], facts["commonest_error"]), _)] = errors.most_common(1)
    return facts
