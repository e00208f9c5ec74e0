"""Pages as files: one report, or a static site. Each file holds all that it needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.base.errors import InputError
from evalkeel.base.files import replacing
from evalkeel.base.hashing import content_hash
from evalkeel.record.directory import RunRecord, RunReference
from evalkeel.record.verification import first_problem, verify
from evalkeel.report.html.cases import Facets, filter_choices, select_for_file, with_short_texts
from evalkeel.report.html.rendering import View, Viewer, render
from evalkeel.report.html.series import series_view
from evalkeel.settings.project import Settings
from evalkeel.web.cache import ResultsCache
from evalkeel.workflows.comparing import compare
from evalkeel.workflows.gating import stored_verdict

CHANGES_IN_A_FILE = 100


def write_report(
    run: RunReference,
    path: Path,
    settings: Settings,
    language: str,
    baseline: RunReference | None = None,
) -> None:
    """A run, under its comparison with `baseline` or the verdict of the gate that made it."""
    record = RunRecord.find(run, settings.results_dir)
    comparison: Comparison | None
    if baseline is None:
        comparison = stored_verdict(record)
    else:
        comparison = compare(baseline, record, examples=CHANGES_IN_A_FILE, settings=settings)
        if problem := first_problem(record):  # the page shows its report too
            raise InputError(problem)
    _write(path, _report_view(record, comparison), Viewer(language, lambda *_, **__: None))


def _report_view(record: RunRecord, comparison: Comparison | None) -> View:
    verification = verify(record) if record.finished else None
    problems = verification.problems if verification else []
    rows, counts = select_for_file(record)
    return View(
        "report",
        {
            "name": record.run_id,
            "meta": record.meta,
            "report": record.report(),
            "state": record.state(),
            "problems": [f"run '{record.run_id}': {problem}" for problem in problems[:1]],
            "comparison": with_short_texts(comparison) if comparison and not problems else None,
            "rows": rows,
            "counts": counts,
            "choices": filter_choices({Facets.of(item.row) for item in rows}),
            "verification": verification,
        },
    )


def write_site(folder: Path, settings: Settings, language: str) -> list[Path]:
    """The home page, and for each series its trends and the report of its latest run."""
    results = ResultsCache(settings)
    results.catalog.refresh()
    statuses = results.statuses()
    files = {_address("home", {}): "index.html"}
    reports = []
    for status in statuses:
        stem = content_hash(status.key)[:12]
        files[_address("series", status.key)] = f"series-{stem}.html"
        if run := results.catalog.get(status.latest.run_id):
            reports.append((name := f"latest-{stem}.html", run, status))
            files[_address("run", {"run": run.meta.run_id})] = name
            files[_address("compare", status.pair)] = name
    viewer = Viewer(language, lambda name, /, **query: files.get(_address(name, query)))
    home: dict[str, Any] = {"statuses": statuses, "rivals": {}, "running": [], "recent": []}
    home |= {"folder": settings.dir, "problems": results.problems(statuses)}
    _write(folder / "index.html", View("home", home), viewer)
    for status in statuses:
        trends = series_view(status, results.histogram(status.latest))
        _write(folder / files[_address("series", status.key)], trends, viewer)
    for name, run, status in reports:
        found = None
        if status.comparison:
            base = results.catalog.get(status.pair["base"])
            found = results.with_text(_first_changes(results.comparison(base, run)), base, run)
        _write(folder / name, _report_view(run.record, found), viewer)
    return [folder / name for name in dict.fromkeys(files.values())]


def _first_changes(comparison: Comparison) -> Comparison:
    return replace(
        comparison,
        broken_cases=comparison.broken_cases[:CHANGES_IN_A_FILE],
        fixed_cases=comparison.fixed_cases[:CHANGES_IN_A_FILE],
    )


def _address(name: str, query: Mapping[str, Any]) -> tuple[object, ...]:
    return name, *sorted(query.items())


def _write(path: Path, view: View, viewer: Viewer) -> None:
    with replacing(path) as file:
        file.writelines(part.encode(errors="replace") for part in render(view, viewer))
