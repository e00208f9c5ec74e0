"""Evaluators that users write."""

from collections.abc import Sequence
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.identity import object_hash
from evalkeel.base.subclasses import reuses_a_name, written_at
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.base import Evaluator, score_case

_OPTIONAL_METHODS = ("evaluate", "prepare", "check", "paid_calls", "aclose", "describe")


def usable(evaluator: object) -> Evaluator:
    """An evaluator that keeps the whole contract, or an `InputError`."""
    if isinstance(evaluator, Evaluator):
        kind = type(evaluator)
        clashes = reuses_a_name(evaluator, Evaluator, _OPTIONAL_METHODS)
        if kind.score is not Evaluator.score:
            # A `score` written over a built-in's `evaluate` is the one that the user means.
            overrides = written_at(evaluator, "score") < written_at(evaluator, "evaluate")
            on_built_in = overrides and kind.evaluate is not Evaluator.evaluate
            return _OnlyScore(evaluator) if clashes or on_built_in else evaluator
        if kind.evaluate is not Evaluator.evaluate and not clashes:
            return evaluator
    raise InputError("it must be an Evaluator with a method score(pred, ref, **kwargs).")


class _OnlyScore(Evaluator):
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.pass_mark = evaluator.pass_mark

    def score(self, pred: str, ref: Any, **kwargs: Any) -> float:
        return score_case(self.evaluator, EvalSample(reference=ref, **kwargs), pred)

    def aggregate(self, scores: Sequence[float]) -> Any:
        own = type(self.evaluator).aggregate is not Evaluator.aggregate
        return self.evaluator.aggregate(scores) if own else None

    def describe(self) -> dict[str, Any]:
        return {"code": object_hash(self.evaluator)}
