"""Diagnose the broken cases of two runs, reading only those cases' rows."""

from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from operator import attrgetter

from evalkeel.analysis.results import CaseResult, Trace, has_trace
from evalkeel.analysis.stages.diagnosis import Diagnosis, diagnose
from evalkeel.analysis.stages.tracing import may_have_traces, trace_of, typical_row
from evalkeel.core.case import EvalSample
from evalkeel.record.directory import RunRecord

Traces = Mapping[str, Trace] | None
"""By case id. None for a run that kept no passages or steps."""


def traces_in(record: RunRecord, ids: Collection[str]) -> Traces:
    if not may_have_traces(record):
        return None
    suite, traces, traced = record.suite(), {}, False
    places = {case.id: place for place, case in enumerate(suite) if case.id in ids}
    for case_id, together in groupby(record.rows(), attrgetter("id")):
        rows = list(together)
        traced = traced or any(map(has_trace, rows))
        if case_id in ids:
            case = suite[places[case_id]] if case_id in places else EvalSample()
            traces[case_id] = trace_of(typical_row(rows), case)
    return traces if traced else None


def traces_kept(cases: Iterable[CaseResult]) -> Traces:
    """Those in a baseline file."""
    return {case.id: case.trace for case in cases if case.trace} or None


def diagnose_cases(base: Traces, new: Traces, ids: Mapping[str, str]) -> dict[str, Diagnosis]:
    """`ids` gives the base's id for each of the new run's. Empty if neither run has traces."""
    if base is None and new is None:
        return {}
    return {
        new_id: diagnose((base or {}).get(base_id), (new or {}).get(new_id))
        for new_id, base_id in ids.items()
    }
