"""A series over time, as the data that `charts.js` draws."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from evalkeel.history.alert_log import Alert
from evalkeel.history.entries import IndexedRun
from evalkeel.locale import Translator, catalogue
from evalkeel.report.html.rendering import Link, View
from evalkeel.report.html.standing import Standing

RANGES = (30, 90, 365)
_CATEGORIES_DRAWN = 24
_RUNS_LISTED = 12
_MARKS = {
    "model": ("model_hash", "model_version"),
    "prompt": ("prompt_hash",),
    "suite": ("suite_hash",),
    "evaluator": ("evaluator_hash",),
}


class Mark(NamedTuple):
    """What changed with a run."""

    place: int
    changed: list[str]


def series_view(standing: Standing, histogram: Sequence[int], days: int | None = None) -> View:
    """`histogram` is of the latest run's scores, and `days` counts back from that run."""
    runs = standing.runs
    if days:
        runs = [run for run in runs if standing.latest.timestamp - run.timestamp <= timedelta(days)]
    categories = _categories(standing)
    return View(
        "series",
        {
            "standing": standing,
            "histogram": histogram,
            "runs": runs,
            "recent": runs[-_RUNS_LISTED:][::-1],
            "ranges": RANGES,
            "days": days,
            "marks": _marks(runs),
            "timeline": _timeline,
            "charts": _charts(runs, standing.alerts),
            "categories": {
                name: _banded([run.report["categories"].get(name) for run in runs])
                for name in categories[:_CATEGORIES_DRAWN]
            },
            "more_categories": max(0, len(categories) - _CATEGORIES_DRAWN),
        },
    )


def _timeline(
    runs: Sequence[IndexedRun], marks: Sequence[Mark], say: Translator, link: Link
) -> dict[str, Any]:
    """What all the charts of a page share."""
    names = (key for key in catalogue("pages") if key.startswith("line_"))
    return {
        "times": [run.timestamp.timestamp() for run in runs],
        "runs": [run.run_id for run in runs],
        "links": [link("run", run=run.run_id) for run in runs],
        "marks": {mark.place: ", ".join(map(say, mark.changed)) for mark in marks},
        "labels": {key.removeprefix("line_"): say(key) for key in names},
    }


def _categories(standing: Standing) -> list[str]:
    """Those with an alert first, then the largest."""
    figures = standing.latest.report["categories"]
    alerted = {lead.category for lead, *_ in standing.active}
    names = sorted(figures, key=lambda name: (name not in alerted, -figures[name]["cases"], name))
    return names if len(names) > 1 else []


def _marks(runs: Sequence[IndexedRun]) -> list[Mark]:
    marks = (
        Mark(place, [what for what, keys in _MARKS.items() if _differ(before, after, keys)])
        for place, (before, after) in enumerate(pairwise(runs), 1)
    )
    return [mark for mark in marks if mark.changed]


def _differ(before: IndexedRun, after: IndexedRun, keys: Iterable[str]) -> bool:
    values = ((getattr(before, key), getattr(after, key)) for key in keys)
    # A run that no call of got through knows no version, and that is no change of model.
    return any(old != new and None not in (old, new) for old, new in values)


def _charts(runs: Sequence[IndexedRun], alerts: Sequence[Alert]) -> dict[str, dict[str, Any]]:
    reports = [run.report for run in runs]

    def lines(unit: str, **of: Callable[[Any], float | None]) -> dict[str, Any]:
        return {"unit": unit, "lines": {name: list(map(get, reports)) for name, get in of.items()}}

    return {
        "score": _banded(reports),
        "pass_rate": _banded(reports, "accuracy", "accuracy_ci95"),
        "latency": lines(
            "seconds", p50=lambda r: r["latency"]["p50"], p95=lambda r: r["latency"]["p95"]
        ),
        "tokens": lines(
            "count", input=lambda r: r["tokens"]["input"], output=lambda r: r["tokens"]["output"]
        ),
        "cost": lines("dollars", cost=lambda report: report["cost"]),
        "alerts": {"unit": "steps", "lines": {"alerts": [_open_at(run, alerts) for run in runs]}},
    }


def _open_at(run: IndexedRun, alerts: Sequence[Alert]) -> int:
    own = (alert for alert in alerts if not (alert.once or alert.part_of))
    return sum(alert.began_at <= run.timestamp <= alert.latest_at for alert in own)


def _banded(
    figures: Sequence[Any], mean: str = "mean_score", interval: str = "ci95"
) -> dict[str, Any]:
    """A line with its 95% interval. A run that lacks the category leaves a gap."""
    points = [(own[mean], *own[interval]) if own and own[interval] else None for own in figures]
    middle, low, high = ([point and round(point[i], 4) for point in points] for i in range(3))
    return {"unit": "share", "lines": {mean: middle}, "band": [low, high]}
