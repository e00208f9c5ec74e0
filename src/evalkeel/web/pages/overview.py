"""Home, a series, and the list of runs."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkeel.history.entries import Series
from evalkeel.record.directory import PINNED
from evalkeel.report.html.rendering import View
from evalkeel.report.html.series import RANGES, SeriesStatus, series_view
from evalkeel.web.cache import ResultsCache
from evalkeel.web.pages.query import Page, Query, chosen_metric, whole_number
from evalkeel.workflows.baselines import baseline_series

_RECENT_RUNS = 5


class OtherModel(NamedTuple):
    """Another model of the same suite."""

    model: str
    base: str
    """As the comparison's page names it."""
    pinned: bool


def home(results: ResultsCache, query: Query) -> View:
    runs, statuses = results.catalog.runs, results.statuses()
    return View(
        "home",
        {
            "problems": results.problems(statuses),
            "statuses": statuses,
            "rivals": _rivals(results, statuses),
            "running": [run for run in runs if not run.report and run.record.state() == "running"],
            "recent": runs[:_RECENT_RUNS],
            "folder": results.settings.dir,
        },
    )


def _rivals(results: ResultsCache, statuses: Sequence[SeriesStatus]) -> dict[Series, OtherModel]:
    """For each series, the model with its suite's baseline, or else the one that was run first."""
    eldest: dict[str, SeriesStatus] = {}
    rivals = {}
    for status in sorted(statuses, key=lambda each: each.runs[0].timestamp):
        own = status.series
        first = eldest.setdefault(status.latest.suite, status).latest
        if (pinned := baseline_series(own, results.pinned(own[0]))) and pinned != own:
            rivals[own] = OtherModel(pinned[1], PINNED, pinned=True)
        elif first is not status.latest:
            rivals[own] = OtherModel(first.model, first.run_id, pinned=False)
    return rivals


def series(results: ResultsCache, query: Query) -> View:
    status = results.status((query.get("suite", ""), query.get("model", "")))
    days, metric = whole_number(query, "days"), chosen_metric(query, status.metrics)
    histogram = results.histogram(status.latest, metric)
    return series_view(status, histogram, days if days in RANGES else None, metric)


def runs(results: ResultsCache, query: Query) -> View:
    known = results.catalog.runs
    suite, model = query.get("suite", ""), query.get("model", "")
    chosen = [
        run
        for run in known
        if suite in ("", run.meta.dataset_info.name) and model in ("", run.meta.model_info.name)
    ]
    page = Page.of(len(chosen), query)
    return View(
        "runs",
        {
            "runs": chosen[page.part],
            "page": page,
            "choices": {
                "suite": sorted({run.meta.dataset_info.name for run in known}),
                "model": sorted({run.meta.model_info.name for run in known}),
            },
        },
    )
