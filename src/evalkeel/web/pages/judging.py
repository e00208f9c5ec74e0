"""People label a random sample, and the evaluator is measured against them."""

import tempfile
from pathlib import Path

from evalkeel.base.errors import InputError
from evalkeel.record.labels import Label, add_labels
from evalkeel.report.html.cases import WHOLE
from evalkeel.report.html.rendering import View
from evalkeel.web.cache import ResultsCache
from evalkeel.web.catalog import NotFound
from evalkeel.web.pages.one_run import run_view
from evalkeel.web.pages.query import Query, chosen_metric, whole_number
from evalkeel.workflows.calibrating import NoLabels
from evalkeel.workflows.labelling import Sheet, import_labels, write_sample

SHEET_TYPES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_LABELS_WANTED = 200
_VERDICTS = {"right": 1.0, "wrong": 0.0}


def review(results: ResultsCache, query: Query) -> View:
    """The row at the place `at` of the sample, or else the first unlabelled one from `start`."""
    known = results.catalog[query.get("run", "")]
    if not known.report:
        return run_view("review", known)
    metric = chosen_metric(query, known.metrics)
    index, labels = results.index(known), results.labels(known, metric)
    order = results.review_order(len(keys := index.scored(metric)))
    place = whole_number(query, "at")
    if place is None or place >= len(order):
        places = range(whole_number(query, "start") or 0, len(order))
        place = next((n for n in places if keys[order[n]] not in labels), None)
    key = None if place is None else keys[order[place]]
    return run_view(
        "review",
        known,
        place=len(order) if place is None else place,
        item=key and index.shown([index.number_of(key) or 0], WHOLE)[0],
        label=labels.get(key) if key else None,
        metric=metric,
        labelled=len(labels),
        goal=min(_LABELS_WANTED, len(order)),
        sheet_types=SHEET_TYPES,
        imported=whole_number(query, "imported"),
    )


def add_label(results: ResultsCache, form: Query) -> dict[str, object]:
    """Store one label, and return the query of the next page."""
    known, place = results.catalog[form.get("run", "")], whole_number(form, "at")
    metric = chosen_metric(form, known.metrics)
    keys = results.index(known).scored(metric) if known.report else []
    if place is None or place >= len(keys) or form.get("verdict") not in _VERDICTS:
        raise InputError("a label needs its place in the sample, and 'right' or 'wrong'.")
    if known.report and form.get("digest") != known.report["digest"]:
        raise InputError("the run has changed since that page was opened. Open it again.")
    case_id, repeat = keys[results.review_order(len(keys))[place]]
    score, note = _VERDICTS[form["verdict"]], form.get("note", "")
    label = Label(id=case_id, repeat=repeat, score=score, metric=metric, note=note)
    add_labels(known.record, [label])
    return {"run": known.name, "metric": metric, "start": place + 1}


def import_sheet(
    results: ResultsCache, form: Query, name: str, content: bytes
) -> dict[str, object]:
    """The upload's name chooses a format, and is never a path."""
    known = results.catalog[form.get("run", "")]
    metric = chosen_metric(form, known.metrics)
    if not (suffix := next((s for s in SHEET_TYPES if name.lower().endswith(s)), None)):
        raise InputError(f"choose a file of labels that ends in {', '.join(SHEET_TYPES)}.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"labels{suffix}")
        path.write_bytes(content)
        try:
            imported = import_labels(known.record, path, Sheet(metric=metric))
            return {"run": known.name, "metric": metric, "imported": imported}
        except InputError as error:
            raise InputError(*(fault.replace(str(path), name) for fault in error.faults)) from None


def blank_sheet(results: ResultsCache, query: Query) -> bytes:
    if not (known := results.catalog[query.get("run", "")]).report:
        raise NotFound(known.name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sheet.csv")
        write_sample(known.record, path, _LABELS_WANTED, chosen_metric(query, known.metrics))
        return path.read_bytes()


def calibrate(results: ResultsCache, query: Query) -> View:
    known = results.catalog[query.get("run", "")]
    metric = chosen_metric(query, known.metrics)
    try:
        result = results.calibration(known, metric) if known.report else None
    except NoLabels:
        result = None
    return run_view("calibrate", known, result=result, metric=result.metric if result else metric)
