"""Score answers that exist already: in a file, or in an earlier run. No model is asked."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from evalkeel.base.clock import parse_past_time
from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.loop import block_on
from evalkeel.evaluators.scoring import EvaluatorChoice, Scoring
from evalkeel.record.directory import RunRecord, RunReference, check_run_id
from evalkeel.record.meta import ModelInfo, RunMeta
from evalkeel.record.summary import Report
from evalkeel.run.answers import RecordedAnswers, StoredAnswers
from evalkeel.run.engine import Observer
from evalkeel.run.plan import Plan
from evalkeel.runners.client.pool import Model, ModelPool
from evalkeel.settings.project import Settings
from evalkeel.suite.prompt import Prompt
from evalkeel.suite.suite import EvalSuite
from evalkeel.workflows.pipeline import (
    Dataset,
    budget_of,
    filter_suite,
    read_suite,
    start,
    with_judges,
)
from evalkeel.workflows.resuming import recorded_evaluator, recorded_judges

_UNNAMED = "recorded"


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
    suites = _suites_by_name(read_suite(dataset, settings), name)
    budget = budget_of(settings)
    planned = []
    for (model, whole), own_id in zip(suites.items(), run_ids(run_id, len(suites)), strict=True):
        if own_id is not None:
            check_run_id(own_id, settings.results_dir)
        suite = filter_suite(whole, settings)
        models = ModelPool(settings, judges, budget)
        choice = evaluator or settings.evaluator
        scoring = Scoring(models, choice, suite.evaluator_config, settings.pass_mark)
        plan = Plan(suite, RecordedAnswers(), scoring, models)
        info = ModelInfo(name=model, hash=content_hash([_UNNAMED, model]), spec=None)
        version = settings.model_version
        meta = plan.describe(
            "score", info, Prompt(), run_id=own_id, model_version=version, at=moment
        )
        planned.append((plan, meta))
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
    names = {str(case.metadata.get("model") or _UNNAMED) for case in suite}
    return names.pop() if len(names) == 1 else _UNNAMED


def rescore(
    run: RunReference,
    evaluator: EvaluatorChoice = None,
    *,
    run_id: str | None = None,
    judge: Model | Sequence[Model] = (),
    observers: Iterable[Observer] = (),
    settings: Settings | None = None,
    **options: Any,
) -> Report:
    """A new run from a run's stored answers. By default it is scored as that run was."""
    settings, judges = with_judges(settings, judge, **options)
    source = RunRecord.find(run, settings.results_dir)
    source.check_digest()
    if run_id is not None:
        check_run_id(run_id, settings.results_dir)
    plan, meta = _plan_rescore(source, evaluator, judges, settings, run_id)
    return block_on(start(plan, meta, settings, observers))


def _plan_rescore(
    source: RunRecord,
    evaluator: EvaluatorChoice,
    judges: Sequence[Model],
    settings: Settings,
    run_id: str | None,
) -> tuple[Plan, RunMeta]:
    before, suite, answers = source.meta, source.suite(), StoredAnswers(source)
    if before.stopped_early:
        suite = suite.subset(lambda case: answers.has(case, 0), asked_by=source.run_id)
    flags = settings.overridden
    models = ModelPool(settings, recorded_judges(before, judges, settings), budget_of(settings))
    if choice := evaluator or flags.get("evaluator"):
        scoring = Scoring(models, choice, suite.evaluator_config, flags.get("pass_mark"))
    else:
        scoring = Scoring(models, recorded_evaluator(before), None, flags.get("pass_mark"))
    plan = Plan(suite, answers, scoring, models)
    meta = plan.describe(
        "rescore",
        before.model_info,
        before.prompt_info.prompt,
        run_id=run_id,
        repeats=before.repeats,
        sampled=before.sampled,
        model_version=before.model_version,
        at=before.timestamp,
    )
    return plan, replace(meta, source_run=source.run_id)
