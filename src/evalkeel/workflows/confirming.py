"""Ask a run's suspect cases again, to tell those that broke from those that flicker."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import Any

import numpy as np

from evalkeel.alerts.series import SeriesHistory
from evalkeel.analysis.confirmation.breaks import since_accepted, suspects
from evalkeel.analysis.pairing import Pair, pairs_by_metric
from evalkeel.analysis.results import CaseResult, RunResults
from evalkeel.base.clock import now
from evalkeel.base.errors import InputError, RunStopped
from evalkeel.base.files import write_json
from evalkeel.base.loop import block_on
from evalkeel.core.score import UNNAMED
from evalkeel.evaluators.metrics import EvaluatorChoice
from evalkeel.history.baselines import pinned_baseline
from evalkeel.history.entries import IndexedRun
from evalkeel.history.store import EvalResultStore
from evalkeel.record.confirmation import (
    ASKS,
    CONFIRMATION,
    Confirmation,
    Suspect,
    read_confirmation,
)
from evalkeel.record.directory import RunRecord, RunReference
from evalkeel.run.plan import Plan
from evalkeel.run.reasking import Reasker
from evalkeel.runners.pool import Model
from evalkeel.settings.project import Settings
from evalkeel.workflows.aligning import pair_with
from evalkeel.workflows.reasking import reasker_for, refuse_recorded_answers
from evalkeel.workflows.running import with_judges
from evalkeel.workflows.sources import ComparedRun

_RECENT = timedelta(days=1)

log = logging.getLogger(__name__)


def confirm(
    run: RunReference,
    *,
    baseline: RunReference | None = None,
    model: Model | None = None,
    evaluator: EvaluatorChoice = None,
    judge: Model | Sequence[Model] = (),
    settings: Settings | None = None,
    **options: Any,
) -> Confirmation:
    """Ask again the cases that usually pass and failed in this run, or that `baseline` passed.

    `model`, `evaluator` and `judge` are needed only where the run was given objects. A fatal
    error, such as a spent budget, raises `RunStopped`; the answers so far are kept.
    """
    settings, judges = with_judges(settings, judge, **options)
    record = RunRecord.find(run, settings.results_dir)
    return confirm_run(record, settings, baseline, model=model, evaluator=evaluator, judges=judges)


def confirm_run(
    record: RunRecord, settings: Settings, baseline: RunReference | None = None, **given: Any
) -> Confirmation:
    """`given` are options of `reasker_for`."""
    if not record.finished:
        raise InputError(
            f"run '{record.run_id}' is not finished. Continue it: evalkeel resume {record.run_id}"
        )
    refuse_recorded_answers(record)
    new = ComparedRun.find(record, settings.results_dir)
    if baseline is None:
        found = _against_history(record, new.results, settings)
    else:
        base = ComparedRun.base_for(record.meta, baseline, settings.results_dir)
        found = broken_in(pair_with(base, new.results, new.suite).pairs)
    return block_on(ask_again(record, found, settings, **given))


def recent_runs(settings: Settings) -> list[RunRecord]:
    """The latest run of each series that asked a model, if it is less than a day old."""
    store = EvalResultStore(settings=settings)
    store.sync()
    latest = (info.latest for info in store.series() if now() - info.latest.timestamp < _RECENT)
    records = (RunRecord(store.results_dir / run.run_id) for run in latest)
    return [record for record in records if record.finished and record.meta.model_info.spec]


def default_cap(rows: int) -> int:
    return max(100, rows // 5)


def _against_history(record: RunRecord, results: RunResults, settings: Settings) -> list[Suspect]:
    """The cases that failed, and that the series' earlier runs mostly passed. Steadiest first."""
    store, meta, window = (
        EvalResultStore(settings=settings),
        record.meta,
        settings.drift.window_size,
    )
    store.sync()
    if not any(run.run_id == meta.run_id for run in store.runs()):
        raise InputError(
            f"run '{meta.run_id}' is not in the history of {store.results_dir}. Give its folder "
            "with --dir, or a run to compare it with as --baseline."
        )
    runs = store.runs(meta.series)
    own = next((at for at, run in enumerate(runs) if meta.run_id in run.run_ids), len(runs))
    earlier = [run for run in runs[:own] if run.timestamp <= meta.timestamp]
    runs = [*earlier[1 - window :], IndexedRun.of(record)]
    history = SeriesHistory(
        runs,
        store.columns(run.run_id for run in runs),
        pinned_baseline(store.results_dir, meta.series),
        [alert for alert in store.alerts.read() if alert.series == meta.series],
        settings,
        now(),
        store.results_dir,
    )
    cases = {case.id: case for case in results.cases}
    by_metric = []
    for metric in history.metrics():
        grid, name = metric.grid, metric.name or UNNAMED
        categories = [case.category for case in grid.cases]
        scores = since_accepted(grid.scores, categories, history.levels_accepted(metric))
        if metric.pinned and metric.pinned.run < 0:  # its run is older, or on another machine
            unknown = np.isnan(grid.scores[:-1]).all(axis=0)
            scores = np.vstack([np.where(unknown, metric.pinned.scores, np.nan), scores])
        low = (cases[grid.cases[column].id] for column in suspects(scores, window))
        failed = (result for case in low if not (result := case.by_metric()[name]).passes)
        by_metric.append([_suspect(name, result) for result in failed])
    return [each for in_turn in zip_longest(*by_metric) for each in in_turn if each]


def broken_in(pairs: Iterable[Pair]) -> list[Suspect]:
    """The cases that went from pass to fail. The categories take turns, should the cap bite."""
    found, ranks = [], Counter[str]()
    for pair in (pair for pair in pairs if not (pair.new.scores and pair.new.passes)):
        for name, (_, own) in pairs_by_metric(pair).items():
            if own.like and own.like.passes and own.new.scores and not own.new.passes:
                ranks[pair.new.category] += 1
                found.append((ranks[pair.new.category], _suspect(name, own.new)))
    return [suspect for _, suspect in sorted(found, key=lambda ranked: ranked[0])]


def _suspect(metric: str, case: CaseResult) -> Suspect:
    return Suspect(
        id=case.id,
        category=case.category,
        metric=None if metric == UNNAMED else metric,
        case_hash=case.case_hash,
        evaluator_hash=case.evaluator_hash,
    )


async def ask_again(
    record: RunRecord, found: Sequence[Suspect], settings: Settings, **given: Any
) -> Confirmation:
    """Settle these suspects and those that an earlier call left open. `given` is the reasker's."""
    report = record.report()
    cap = settings.confirm_calls
    cap = default_cap(report["total_samples"]) if cap is None else cap
    with record.locked():
        state = read_confirmation(record.path, report["digest"])
        state = state or Confirmation(run_id=record.run_id, digest=str(report["digest"]))
        state = state.resumed(record.path).with_suspects(found)
        if not (state.suspects and cap):
            return state
        if not _next_cases(state, record, cap):
            write_json(record.path / CONFIRMATION, state)
            return state
        reasker = reasker_for(record, settings, **given)
        try:
            return await _ask_until_settled(reasker, state, cap)
        finally:
            await reasker.aclose()


async def _ask_until_settled(reasker: Reasker, state: Confirmation, cap: int) -> Confirmation:
    record = reasker.record
    attempts = _attempts(record, {suspect.id for suspect in state.suspects})
    left = {suspect.id for suspect in state.suspects if suspect.open}
    log.info("asking %d suspect case(s) of run %s again.", len(left), record.run_id)
    while ids := _next_cases(state, record, cap):
        asked = Counter[str]()
        for suspect in state.suspects:
            asked[suspect.id] = max(asked[suspect.id], suspect.asked)
        plan = reasker.plan(ids, repeats=record.meta.repeats)
        plan.answers.attempts = {each: attempts[each] + asked[each] + 1 for each in ids}
        _refuse_changes(plan, record, state)
        write_json(record.path / CONFIRMATION, state)
        folder = state.folder(record.path, len(state.askings) + 1)
        try:
            await reasker.ask(plan, folder)
        except RunStopped as stopped:
            command = f"evalkeel confirm {record.run_id}"
            raise RunStopped(f"{stopped} When that is mended: {command}") from None
        finally:
            if (asking := RunRecord(folder)).finished:
                state = state.after(asking)
                write_json(record.path / CONFIRMATION, state)
    return state


def _next_cases(state: Confirmation, record: RunRecord, cap: int) -> list[str]:
    """Those of an interrupted asking, or else as many as the cap would see through to the end."""
    if unfinished := state.unfinished(record.path):
        return [case.id for case in unfinished.suite()]
    needed: dict[str, int] = {}
    for suspect in (each for each in state.suspects if each.open):
        asks = (ASKS - suspect.asked) * record.meta.repeats
        needed[suspect.id] = max(needed.get(suspect.id, 0), asks)
    chosen, left = [], cap - state.calls
    for case_id, asks in needed.items():
        if asks <= left:
            chosen.append(case_id)
            left -= asks
    return chosen


def _attempts(record: RunRecord, ids: set[str]) -> dict[str, int]:
    """How often the run itself asked each case."""
    rows = groupby((row for row in record.rows() if row.id in ids), attrgetter("id"))
    return {case_id: max(row.attempt for row in own) for case_id, own in rows}


def _refuse_changes(plan: Plan, record: RunRecord, state: Confirmation) -> None:
    """Answers from another model, or verdicts of another evaluator, say nothing of the run's."""
    model, client = record.meta.model_info, plan.answers.client
    changed = None
    if client and client.identity != model.hash and client.settings() != model.settings:
        changed = "model's code or settings"
    scored = {(case.id, each.hash) for case in plan.suite for each in plan.scoring.metrics(case)}
    asked = {case_id for case_id, _ in scored}
    if any(s.id in asked and (s.id, s.evaluator_hash) not in scored for s in state.suspects):
        changed = "evaluator"
    if changed:
        raise InputError(
            f"since run '{record.run_id}' was made, its {changed} changed, so asking again would "
            "confirm nothing. Make a new run."
        )
