"""Bring a series' stored alerts in line with what the checks find now."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from evalkeel.history.alert_log import Alert

# The other kinds are measured afresh from the run that was accepted.
_SILENCED_BY_ACCEPTING = ("floor", "coverage", "missed_run")
_SIGNS_OF_A_NEW_MODEL = ("served_model", "latency", "tokens", "refusals", "cut_offs")


def reconcile(stored: Sequence[Alert], found: Sequence[Alert], now: datetime) -> list[Alert]:
    """Every alert of the series as it now stands, the new ones last."""
    fresh = {_subject(alert): alert for alert in found if alert.status == "active"}
    alerts = []
    for alert in stored:
        if alert.status != "active":
            alerts.append(alert)
        elif (latest := fresh.get(_subject(alert))) and _goes_on(alert, latest):
            alerts.append(_updated(alert, fresh.pop(_subject(alert))))
        else:
            alerts.append(_ended(alert, found, now))
    alerts += [
        replace(alert, id=os.urandom(4).hex(), raised_at=now)
        for alert in fresh.values()
        if not any(_silences(past, alert) for past in alerts)
    ]
    active = [alert for alert in alerts if alert.status == "active"]
    drifts = [alert for alert in active if alert.kind == "drift"]
    for alert in active:
        alert.part_of = next((drift.id for drift in drifts if _came_with(alert, drift)), None)
    return alerts


def told_together(alerts: Sequence[Alert]) -> list[list[Alert]]:
    """Each alert, followed by those that are part of it and stand as it does."""
    leads = {(alert.id, alert.status) for alert in alerts}
    groups: dict[str, list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: (alert.part_of, alert.status) in leads):
        lead = alert.part_of if (alert.part_of, alert.status) in leads else None
        groups.setdefault(lead or alert.id, []).append(alert)
    return list(groups.values())


def accept(alert: Alert, now: datetime) -> Alert:
    return replace(alert, status="accepted", closed_at=now, undelivered={})


def redated(alert: Alert, times: Mapping[str, datetime], now: datetime) -> Alert:
    """No later than its runs. Once accepted, an alert dated in the future would silence others."""
    seen = alert.closed_at or now
    return replace(
        alert,
        began_at=min(alert.began_at, times.get(alert.began_run, seen)),
        latest_at=min(alert.latest_at, times.get(alert.latest_run, seen)),
    )


def _subject(alert: Alert) -> tuple[str, str | None]:
    return alert.kind, alert.category


def _came_with(alert: Alert, drift: Alert) -> bool:
    if alert.kind == "floor":
        return alert.category == drift.category and not alert.once
    return alert.kind in _SIGNS_OF_A_NEW_MODEL and alert.began_run == drift.began_run


def _goes_on(alert: Alert, latest: Alert) -> bool:
    if alert.once and latest.once:
        return alert.latest_run == latest.latest_run
    return latest.began_at <= alert.latest_at


def _updated(alert: Alert, latest: Alert) -> Alert:
    """It is sent again only when it turns critical, and so at most once."""
    escalated = (alert.severity, latest.severity) == ("warning", "critical")
    return replace(
        latest,
        id=alert.id,
        severity=latest.severity if escalated else alert.severity,
        raised_at=alert.raised_at,
        delivered=[] if escalated else alert.delivered,
        undelivered=alert.undelivered,
    )


def _ended(alert: Alert, found: Sequence[Alert], now: datetime) -> Alert:
    """Those who heard of it, or should have, are owed word of its end."""
    if alert.once:
        return replace(alert, status="lapsed", closed_at=now)
    owed = dict.fromkeys(alert.delivered) | alert.undelivered
    closed = replace(alert, closed_at=now, undelivered=owed)
    for other in reversed(found):
        same = _subject(other) == _subject(alert) and other.latest_at >= alert.began_at
        if same and other.status == "recovered":
            facts = alert.facts | {"well_run": other.latest_run}
            return replace(closed, status="recovered", facts=facts)
    return replace(closed, status="lapsed")


def _silences(past: Alert, alert: Alert) -> bool:
    if _subject(past) != _subject(alert):
        return False
    if past.once and alert.once:
        return alert.kind == "floor" or past.began_run == alert.began_run
    accepted = past.status == "accepted" and alert.kind in _SILENCED_BY_ACCEPTING
    return accepted and alert.began_at <= past.latest_at
