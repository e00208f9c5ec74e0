"""Home, a series, and the list of runs."""

from evalkeel.report.html.charts import RANGES, series_view
from evalkeel.report.html.rendering import View
from evalkeel.web.library import Library
from evalkeel.web.pages.paging import Page, Query, whole_number

_RECENT_RUNS = 5


def home(library: Library, query: Query) -> View:
    runs = library.catalog.runs
    return View(
        "home",
        {
            "standings": library.standings(),
            "running": [run for run in runs if not run.report and run.record.state() == "running"],
            "recent": runs[:_RECENT_RUNS],
            "folder": library.settings.dir,
        },
    )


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
