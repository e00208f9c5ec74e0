"""Set up a finished run's model, judges and metrics, to ask its cases again."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.evaluators.metrics import EvaluatorChoice, MetricSet
from evalkeel.record.directory import RunRecord
from evalkeel.run.reasking import Reasker
from evalkeel.runners.client.cost import Budget
from evalkeel.runners.pool import Model, ModelPool
from evalkeel.settings.models import ModelSpec
from evalkeel.settings.project import Settings
from evalkeel.workflows.resuming import (
    callable_again,
    helper_again,
    recorded_judges,
    recorded_metrics,
)
from evalkeel.workflows.running import budget_of


def recorded_model(record: RunRecord, settings: Settings) -> Model:
    """The run's model, as it can be called now."""
    return callable_again(refuse_recorded_answers(record), settings, "model")


def refuse_recorded_answers(record: RunRecord) -> ModelSpec:
    """Gives the spec of the run's model, if it had one."""
    if (spec := record.meta.model_info.spec) is None:
        raise InputError(
            f"run '{record.run_id}' scored recorded answers, so there is no model to ask again."
        )
    return spec


def reasker_for(
    record: RunRecord,
    settings: Settings,
    *,
    model: Model | None = None,
    evaluator: EvaluatorChoice = None,
    judges: Sequence[Model] = (),
    metrics: MetricSet | None = None,
    budget: Budget | None = None,
    dry: bool = False,
) -> Reasker:
    """`model`, `evaluator` and `judges` are needed only where the run was given objects.

    The command that made the run gives its `metrics`, and the `budget` that it has drawn on.
    The caller closes the reasker.
    """
    meta = record.meta
    model = model or recorded_model(record, settings)
    metrics = metrics or recorded_metrics(meta, evaluator, settings.overridden.get("metrics"))
    judges = recorded_judges(meta, judges, settings)
    uncached = replace(settings, cache=False)
    models = ModelPool(uncached, judges, budget or budget_of(settings), dry=dry)
    specs = meta.episode_info.users if meta.episode_info else {}
    users = {name: helper_again(spec, meta, settings) for name, spec in specs.items()}
    return Reasker(record, model, metrics, models, users)
