"""Tells a team whether its LLM got worse, why, and on which cases."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line and the pytest plugin start at once.
_HOMES = {
    "Channel": "alerts.channels.base",
    "Completion": "runners.types",
    "DriftAlerter": "alerts.alerter",
    "EvalDataset": "suite.dataset",
    "EvalPipeline": "workflows.pipeline",
    "EvalResultStore": "history.store",
    "EvalSample": "suite.case",
    "EvalSuite": "suite.suite",
    "EvalkeelError": "base.errors",
    "Evaluator": "evaluators.base",
    "EvaluatorError": "evaluators.base",
    "Failure": "runners.types",
    "InputError": "base.errors",
    "ModelError": "runners.types",
    "ModelRunner": "runners.base",
    "Prompt": "suite.prompt",
    "Request": "runners.types",
    "RunRecord": "run.record",
    "RunStopped": "base.errors",
    "Settings": "settings.project",
    "Usage": "runners.types",
    "Verdict": "evaluators.base",
    "calibrate": "workflows.calibrating",
    "clusters": "workflows.clustering",
    "compare": "workflows.comparing",
    "gate": "workflows.gating",
    "leaderboard": "workflows.ranking",
    "validate": "workflows.validating",
    "rescore": "workflows.recorded",
    "resume": "workflows.resuming",
    "score": "workflows.recorded",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
