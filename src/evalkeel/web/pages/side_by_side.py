"""Several runs at once: a comparison, the grid and the leaderboard."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.base.errors import InputError
from evalkeel.history.grid import Grid
from evalkeel.record.directory import PINNED
from evalkeel.report.html.cases import with_short_texts
from evalkeel.report.html.rendering import View
from evalkeel.web.cache import ResultsCache
from evalkeel.web.catalog import ListedRun, NotFound
from evalkeel.web.pages.query import Page, Query, chosen_metric
from evalkeel.workflows.baselines import baseline_series
from evalkeel.workflows.bisecting import findings_for
from evalkeel.workflows.gating import stored_verdict

_CHANGES_ON_A_PAGE = 20
_RUNS_IN_A_GRID = 30


def compare(results: ResultsCache, query: Query) -> View:
    finished = results.catalog.finished()
    named = query.get("new")
    new = results.catalog[named] if named else _latest_comparable(finished)
    if not (new and new.report):
        return View("compare", {"runs": finished, "new": None, "comparison": None})
    alike = [r for r in finished if r is not new and r.meta.series[0] == new.meta.series[0]]
    pinned = baseline_series(new.meta.series, results.pinned(new.meta.series[0]))
    data: dict[str, Any] = {"runs": finished, "new": new, "alike": alike, "pinned": pinned}
    if not query.get("base") and (verdict := stored_verdict(new.record)):
        new.record.check_digest()
        comparison, paging = _one_page(verdict, query)
        data["findings"] = findings_for(comparison, new.record)
        return View("compare", data | paging | {"base": None, "comparison": comparison})
    base = _base(results, query.get("base", ""), new, None if pinned else next(iter(alike), None))
    if not (base or pinned or query.get("base")):
        return View("compare", data | {"base": None, "comparison": None})
    comparison, paging = _one_page(results.comparison(base, new), query)
    comparison = with_short_texts(results.with_text(comparison, base, new))
    data["findings"] = findings_for(comparison, new.record)
    return View("compare", data | paging | {"base": base, "comparison": comparison})


def _latest_comparable(runs: Sequence[ListedRun]) -> ListedRun | None:
    suites = Counter(run.meta.dataset_info.name for run in runs)
    with_another = (run for run in runs if suites[run.meta.dataset_info.name] > 1)
    return next(with_another, runs[0] if runs else None)


def _base(
    results: ResultsCache, name: str, new: ListedRun, fallback: ListedRun | None
) -> ListedRun | None:
    """The named run, or else the series' last before `new`. None is the pinned baseline."""
    if name == PINNED and not results.catalog.get(name):
        return None
    if name:
        if not (named := results.catalog[name]).report:
            raise NotFound(name)
        return named
    runs = results.catalog.runs
    earlier = (run for run in runs[runs.index(new) + 1 :] if run.report and not run.meta.partial)
    return next((run for run in earlier if run.meta.series == new.meta.series), fallback)


def _one_page(comparison: Comparison, query: Query) -> tuple[Comparison, dict[str, Any]]:
    """With only the cases that this page lists."""
    category = query.get("category", "")
    moved = {
        side: [case for case in cases if category in ("", case.category)]
        for side, cases in (("broken", comparison.broken_cases), ("fixed", comparison.fixed_cases))
    }
    side = query.get("show", "")
    if side not in moved:
        side = "fixed" if moved["fixed"] and not moved["broken"] else "broken"
    page = Page.of(len(moved[side]), query, _CHANGES_ON_A_PAGE)
    listed = {f"{name}_cases": moved[name][page.part] if name == side else [] for name in moved}
    counts = {name: len(cases) for name, cases in moved.items()}
    return replace(comparison, **listed), {"page": page, "side": side, "moved": counts}


def _whole_runs(results: ResultsCache, query: Query) -> tuple[list[str], list[ListedRun]]:
    """The suites, and the chosen one's whole runs, newest first."""
    whole = [run for run in results.catalog.finished() if not run.meta.partial]
    suites = sorted({run.meta.dataset_info.name for run in whole})
    if not whole:
        return suites, []
    suite = query.get("suite") or whole[0].meta.dataset_info.name
    if suite not in suites:
        raise NotFound(suite)
    return suites, [run for run in whole if run.meta.dataset_info.name == suite]


def _metric_names(runs: Sequence[ListedRun]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.metrics))


def leaderboard(results: ResultsCache, query: Query) -> View:
    suites, runs = _whole_runs(results, query)
    suite = runs[0].meta.dataset_info.name if runs else None
    metrics = _metric_names(runs)
    metric = chosen_metric(query, metrics)
    try:
        board, faults = results.leaderboard(suite, metric) if suite else None, None
    except InputError as error:  # the other suites must stay within reach
        board, faults = None, error.faults
    left_out = filter(None, map(results.catalog.get, board.left_out if board else ()))
    data: dict[str, Any] = {"suites": suites, "suite": suite, "board": board, "faults": faults}
    data |= {"metrics": metrics, "metric": metric}
    return View("leaderboard", data | {"problems": [r.problem for r in left_out if r.problem]})


def grid(results: ResultsCache, query: Query) -> View:
    """One model's last runs, or the last run of each model."""
    suites, runs = _whole_runs(results, query)
    if not runs:
        return View("grid", {"suites": suites})
    latest = {run.meta.model_info.name: run for run in reversed(runs)}
    model = query.get("model") if len(latest) > 1 else next(iter(latest))
    if model in latest:
        columns = [run for run in runs if run.meta.model_info.name == model]
    else:
        columns, model = [run for run in runs if run in latest.values()], None
    columns = columns[:_RUNS_IN_A_GRID][::-1]
    names, metric = columns[-1].metrics, chosen_metric(query, _metric_names(runs))
    metric = metric if metric in names else None  # the filter may be left from another model
    table = results.grid(columns, metric)
    categories = [case.category for case in table.cases]
    places = _case_order(table.scores, query.get("show", ""), over_time=bool(model))
    if category := query.get("category"):
        places = [place for place in places if categories[place] == category]
    page = Page.of(len(places), query)
    cases = [table.cases[place].id for place in places[page.part]]
    parts = {
        name: _scores_by_id(results.grid(columns, name), cases) for name in names if not metric
    }
    whole = _scores_by_id(table, cases)
    return View(
        "grid",
        {
            "metrics": names,
            "metric": metric,
            "suites": suites,
            "suite": runs[0].meta.dataset_info.name,
            "models": sorted(latest),
            "model": model,
            "categories": sorted(set(categories)),
            "columns": columns,
            "page": page,
            "lines": [
                (row, whole[row.id], {n: own[row.id] for n, own in parts.items() if row.id in own})
                for row, *_ in results.index(columns[-1]).rows_of(cases)
            ],
        },
    )


def _scores_by_id(table: Grid, ids: Sequence[str]) -> dict[str, list[float | None]]:
    """These cases' scores in each run."""
    wanted = set(ids)
    return {
        case.id: [None if np.isnan(score) else float(score) for score in table.scores[:, place]]
        for place, case in enumerate(table.cases)
        if case.id in wanted
    }


def _case_order(scores: Any, show: str, *, over_time: bool) -> list[int]:
    """Over time, a lasting fall comes before a flicker. Across models, the hardest come first."""
    mean = np.nansum(scores, axis=0) / np.maximum(1, (~np.isnan(scores)).sum(axis=0))
    # The running sum of a case's distance from its own mean peaks where it steps down.
    fall = np.nancumsum(scores - mean.astype(scores.dtype), axis=0).max(axis=0)
    low, high = np.fmin.reduce(scores), np.fmax.reduce(scores)
    keep = {"changed": low < high, "failing": scores[-1] < 1}.get(show, np.ones(len(mean), bool))
    order = np.argsort((-fall if over_time else mean).round(4), kind="stable")
    places: list[int] = order[keep[order]].tolist()
    return places
