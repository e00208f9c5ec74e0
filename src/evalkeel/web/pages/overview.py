"""Home, a series, and the list of runs."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkeel.history.entries import Series
from evalkeel.record.directory import PINNED
from evalkeel.report.html.charts import RANGES, series_view
from evalkeel.report.html.rendering import View
from evalkeel.report.html.standing import Standing
from evalkeel.web.library import Library
from evalkeel.web.pages.paging import Page, Query, whole_number

_RECENT_RUNS = 5


class Rival(NamedTuple):
    """Another model of the same suite."""

    model: str
    base: str
    """As the comparison's page names it."""
    pinned: bool


def home(library: Library, query: Query) -> View:
    runs, standings = library.catalog.runs, library.standings()
    return View(
        "home",
        {
            "problems": library.problems(standings),
            "standings": standings,
            "rivals": _rivals(library, standings),
            "running": [run for run in runs if not run.report and run.record.state() == "running"],
            "recent": runs[:_RECENT_RUNS],
            "folder": library.settings.dir,
        },
    )


def _rivals(library: Library, standings: Sequence[Standing]) -> dict[Series, Rival]:
    """The model with the suite's baseline; without one, the model that was run first."""
    eldest: dict[str, Standing] = {}
    rivals = {}
    for standing in sorted(standings, key=lambda each: each.runs[0].timestamp):
        own = standing.series
        first = eldest.setdefault(standing.latest.suite, standing).latest
        if (pinned := library.baseline_for(own)) and pinned != own:
            rivals[own] = Rival(pinned[1], PINNED, pinned=True)
        elif first is not standing.latest:
            rivals[own] = Rival(first.model, first.run_id, pinned=False)
    return rivals


def series(library: Library, query: Query) -> View:
    standing = library.standing((query.get("suite", ""), query.get("model", "")))
    days = whole_number(query, "days")
    return series_view(
        standing, library.histogram(standing.latest), days if days in RANGES else None
    )


def runs(library: Library, query: Query) -> View:
    known = library.catalog.runs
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
