"""The alert for cases and metrics that must pass. One failure raises it, with no statistics."""

from collections.abc import Iterator, Mapping, Sequence

from evalkeel.alerts.series import SeriesHistory
from evalkeel.history.alert_log import Alert

Failures = set[tuple[str, str]]
"""Pairs of a metric's name and a case's id."""


def must_pass_alerts(history: SeriesHistory) -> Iterator[Alert]:
    """One alert for the latest run's failures that were not accepted, or one that has ended."""
    runs, last = history.runs, len(history.runs) - 1
    failures = _pairs(runs[last].must_pass_failed) - _accepted(history)
    if not failures:
        yield history.alert("must_pass", last, last)
        return
    ids = {case_id for _, case_id in failures}
    well = (
        at for at in reversed(range(last)) if ids.isdisjoint(runs[at].report["must_pass_failed"])
    )
    failed: dict[str, list[str]] = {}
    for metric, case_id in sorted(failures):
        failed.setdefault(metric, []).append(case_id)
    named = list(failed) if runs[last].report["metrics"] else []
    yield history.alert(
        "must_pass",
        next(well, -1) + 1,
        None,
        severity="critical",
        metric=named[0] if len(named) == 1 else None,
        cases=[case_id for case_id in runs[last].report["must_pass_failed"] if case_id in ids],
        facts={"broken": len(ids), "metrics": named, "failed": failed},
    )


def has_new_failures(before: Alert, now: Alert) -> bool:
    return bool(_pairs(now.facts.get("failed", {})) - _pairs(before.facts.get("failed", {})))


def _accepted(history: SeriesHistory) -> Failures:
    """Accepting covers the failures that the alert named, each until its case passes again."""
    found: Failures = set()
    for alert in history.alerts:
        if (alert.kind, alert.status) == ("must_pass", "accepted"):
            since = history.runs[history.place(alert.latest_run, alert.latest_at) + 1 :]
            for name, ids in alert.facts["failed"].items():
                lasting = set(ids).intersection(*(run.report["must_pass_failed"] for run in since))
                names = history.present_names(name, alert)
                found |= {(metric, case_id) for metric in names for case_id in lasting}
    return found


def _pairs(failed: Mapping[str, Sequence[str]]) -> Failures:
    return {(metric, case_id) for metric, ids in failed.items() for case_id in ids}
