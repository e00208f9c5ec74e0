"""Score answers that exist already: in a file, or in an earlier run. No model is asked."""

import logging
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from evalkeel.base.clock import parse_past_time
from evalkeel.base.errors import InputError
from evalkeel.base.loop import block_on
from evalkeel.evaluators.metrics import EvaluatorChoice, MetricSet
from evalkeel.record.directory import RunRecord, RunReference, check_run_id
from evalkeel.record.summary import Report
from evalkeel.run.answers import RECORDED, StoredAnswers
from evalkeel.run.engine import Observer
from evalkeel.run.plan import Plan
from evalkeel.run.trials import RecordedTrials
from evalkeel.runners.pool import Model, ModelPool
from evalkeel.settings.project import Settings
from evalkeel.suite.suite import EvalSuite
from evalkeel.workflows.pipeline import Dataset, filter_suite, read_suite
from evalkeel.workflows.resuming import recorded_judges, recorded_metrics
from evalkeel.workflows.running import budget_of, metrics_for, start, with_judges

log = logging.getLogger(__name__)


def score(
    dataset: Dataset,
    evaluator: EvaluatorChoice = None,
    *,
    name: str | None = None,
    at: str | datetime | None = None,
    run_id: str | None = None,
    judge: Model | Sequence[Model] = (),
    observers: Iterable[Observer] = (),
    settings: Settings | None = None,
    **options: Any,
) -> list[Report]:
    """Score rows that hold a `response`: one run, or one for each `model` where ids repeat."""
    settings, judges = with_judges(settings, judge, **options)
    moment = parse_past_time(at) if at else None
    suites = _suites_by_name(read_suite(dataset, settings, evaluator=evaluator), name)
    budget = budget_of(settings)
    planned = []
    for (model, whole), own_id in zip(suites.items(), run_ids(run_id, len(suites)), strict=True):
        if own_id is not None:
            check_run_id(own_id, settings.results_dir)
        suite = filter_suite(whole, settings)
        answers = RecordedTrials(model, settings.model_version, moment, suite.prompt.template)
        answers.repeat_for(suite)
        chosen = metrics_for(suite, evaluator, settings)
        plan = Plan(suite, answers, chosen, ModelPool(settings, judges, budget))
        planned.append((plan, plan.describe("score", own_id)))
    return [block_on(start(plan, meta, settings, observers)) for plan, meta in planned]


def run_ids(run_id: str | None, count: int) -> list[str | None]:
    """An id for each of a command's runs."""
    if run_id is None or count == 1:
        return [run_id] * count
    return [f"{run_id}-{number}" for number in range(1, count + 1)]


def _suites_by_name(suite: EvalSuite, name: str | None) -> dict[str, EvalSuite]:
    if not (by_model := suite.by_model()):
        return {name or _only_model(suite): suite}
    if name is None:
        return by_model
    if name not in by_model:
        raise InputError(
            f"{suite.path or suite.name} holds answers of {', '.join(by_model)}. "
            "Give --name one of them, or leave it out to score each."
        )
    return {name: by_model[name]}


def _only_model(suite: EvalSuite) -> str:
    names = {str(case.metadata.get("model") or RECORDED) for case in suite}
    return names.pop() if len(names) == 1 else RECORDED


def rescore(
    run: RunReference,
    evaluator: EvaluatorChoice = None,
    *,
    suite: Dataset | None = None,
    run_id: str | None = None,
    judge: Model | Sequence[Model] = (),
    observers: Iterable[Observer] = (),
    settings: Settings | None = None,
    **options: Any,
) -> Report:
    """A new run from a run's stored answers. By default it is scored as that run was.

    `suite` holds mended references and evaluators. A case whose question changed is left out.
    """
    settings, judges = with_judges(settings, judge, **options)
    source = RunRecord.find(run, settings.results_dir)
    if run_id is not None:
        check_run_id(run_id, settings.results_dir)
    plan = plan_rescore(source, evaluator, judges, settings, suite)
    meta = plan.describe("rescore", run_id)
    if settings.limits.has_floors and not meta.dataset_info.filters:
        from evalkeel.analysis.limits import unknown_floors  # numpy is slow to import

        categories = {case.category for case in plan.suite}
        if faults := unknown_floors(settings.limits, categories, meta.evaluator_info.metric_names):
            raise InputError(*faults)
    return block_on(start(plan, meta, settings, observers))


def plan_rescore(
    source: RunRecord,
    evaluator: EvaluatorChoice,
    judges: Sequence[Model],
    settings: Settings,
    fixed: Dataset | None = None,
) -> Plan:
    mending = None
    if fixed is not None:
        from evalkeel.workflows.mending import Mending  # `run` imports this module

        mending = Mending(source, fixed, settings)
        before, suite = mending.meta, mending.suite
    else:
        before, answers, suite = source.meta, StoredAnswers(source), source.suite()
        if before.stopped_early:
            suite = suite.subset(lambda case: answers.has(case, 0), asked_by=source.run_id)
    flags = settings.overridden
    metrics, pass_mark = flags.get("metrics", {}), flags.get("pass_mark")
    if choice := evaluator or flags.get("evaluator"):
        kept = {} if before.evaluator_info.is_object else before.evaluator_info.metrics
        chosen = MetricSet.of(choice, kept | metrics, pass_mark, suite)
        _check_applies(chosen, suite)
    else:
        chosen = recorded_metrics(before, None, metrics, pass_mark)
    models = ModelPool(settings, recorded_judges(before, judges, settings), budget_of(settings))
    return mending.plan(chosen, models) if mending else Plan(suite, answers, chosen, models)


def _check_applies(chosen: MetricSet, suite: EvalSuite) -> None:
    """A case that names its own evaluator keeps it, which the user must hear of."""
    method = chosen.evaluator.get("method")
    own = sum(case.evaluator_config.get("method", method) != method for case in suite)
    if method and own == len(suite):
        raise InputError(
            f"every case names its own evaluator, which wins over '{method}', so nothing would "
            "change. Add it as a metric beside theirs: --metric NAME=EVALUATOR."
        )
    if method and own:
        log.warning(
            "%d of the %d cases name their own evaluator, which wins over '%s'.",
            *(own, len(suite), method),
        )
