"""Which evaluator scores which case, and the one gate that every verdict passes."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from copy import copy
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import (
    describe_error,
    redact_data,
    remember_key_variables,
    remember_secrets_in,
)
from evalkeel.base.registry import import_from_project
from evalkeel.base.validation import Share, build, convert, parameters
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.evaluators.auto import pick_method
from evalkeel.evaluators.base import Evaluator, EvaluatorError, Verdict
from evalkeel.evaluators.objects import usable
from evalkeel.evaluators.placement import Placement
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.runners.client.pool import ModelPool
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.returned import as_usage, plain_data
from evalkeel.suite.evaluator_config import as_config, merge_configs

AUTO = "auto"
EvaluatorChoice = str | Mapping[str, Any] | list[Any] | Evaluator | None
# 0.6 as a weighted mean or as 3 of 5 must meet a pass mark of 0.6.
_ROUNDING = 1e-9


class Scorer(NamedTuple):
    """An evaluator that is ready for use, with the name and hash that its rows record."""

    name: str
    evaluator: Evaluator
    hash: str
    evaluate: Callable[[EvalSample, Completion], Awaitable[Verdict]]
    foreign: bool = False
    """A user wrote the evaluator, so what it gives is checked."""

    def hash_for(self, case: EvalSample) -> str:
        if case.expected_pattern is None or self.name not in ("regex", "weighted"):
            return self.hash
        return content_hash([self.hash, case.expected_pattern])

    def passes(self, score: float) -> bool:
        return score >= self.evaluator.pass_mark - _ROUNDING

    async def verdict(self, case: EvalSample, answer: Completion) -> Verdict:
        """A verdict with a valid score; else `EvaluatorError`, or a judge's fatal `ModelError`."""
        evaluate = self._storable_outcome if self.foreign else self.evaluate
        try:
            verdict = await evaluate(case, answer)
        except EvaluatorError:
            raise
        except ModelError as error:
            if error.failure is Failure.FATAL:
                raise
            raise EvaluatorError(str(error)) from None
        except Exception as error:
            raise EvaluatorError(describe_error(error)) from None
        score: Any = verdict.score
        if type(score) is float and 0 <= score <= 1:
            return verdict
        with suppress(AttributeError, TypeError, ValueError, RuntimeError):
            score = score.item()  # numpy and torch scalars
        if not (isinstance(score, Real | Decimal) and 0 <= float(score) <= 1):
            raise EvaluatorError(f"{self.name} gave {score!r:.80}; a score is from 0 to 1.")
        return msgspec.structs.replace(verdict, score=float(score))

    async def _storable_outcome(self, case: EvalSample, answer: Completion) -> Verdict:
        try:
            given: Any = await self.evaluate(case, answer)
        except EvaluatorError as error:
            error.detail, error.usage = _detail(error.detail), error.usage and as_usage(error.usage)
            raise
        if not isinstance(given, Verdict):
            return Verdict(given)
        flags: Any = given.flags or ()
        return Verdict(
            given.score,
            None if given.extracted is None else plain_data(str(given.extracted)),
            _detail(given.detail),
            tuple(plain_data(str(flag)) for flag in ([flags] if isinstance(flags, str) else flags)),
            given.usage and as_usage(given.usage),
        )


def _detail(given: object) -> dict[str, Any]:
    detail = {} if given is None else plain_data(given)
    return detail if isinstance(detail, dict) else {"reason": detail}


class Scoring:
    """A case's own `evaluator_config` wins over the run's evaluator, and that over the suite's."""

    def __init__(
        self,
        models: ModelPool,
        choice: EvaluatorChoice = None,
        suite_default: Mapping[str, Any] | None = None,
        pass_mark: float | None = None,
        *,
        spread: bool = True,
    ) -> None:
        """`spread` lets a user's slow evaluator move to other processes."""
        self.own_object = choice if isinstance(choice, Evaluator) else None
        self._spread = spread
        self._models = models
        self._scorers: dict[object, Scorer | InputError] = {}
        self._from_code: dict[str, Any] = {}
        self.default: dict[str, Any]
        if isinstance(choice, Evaluator):
            self.default = {"method": str(getattr(choice, "name", type(choice).__name__))}
            self._from_code[self.default["method"]] = choice
        elif not isinstance(choice, str | Mapping | list | None):
            raise InputError("an evaluator is a name, or an instance of a subclass of Evaluator.")
        else:
            chosen = as_config(choice)
            if chosen.get("method") == AUTO:
                del chosen["method"]
            self.default = merge_configs(suite_default or {}, chosen)
            # Only the caller may name code: a suite is data.
            if str(method := chosen.get("method")).startswith("python:"):
                self._from_code[str(method)] = import_from_project(str(method).partition(":")[2])
        if pass_mark is not None:
            self.default["pass_mark"] = pass_mark

    @property
    def method(self) -> str:
        return str(self.default.get("method", AUTO))

    def storable_default(self) -> dict[str, Any]:
        """Only a user's own evaluator can have a secret among its options."""
        return redact_data(self.default) if self._from_code else self.default

    def scorer(self, case: EvalSample) -> Scorer:
        own = case.evaluator_config
        return self.scorer_from(merge_configs(self.default, own) if own else self.default, case)

    def scorer_from(self, config: Mapping[str, Any], case: EvalSample) -> Scorer:
        method = config.get("method", AUTO)
        if method == AUTO:
            method = pick_method(case, config)
        key = method if config is self.default else (str(method), content_hash(config))
        if (scorer := self._scorers.get(key)) is None:
            try:
                scorer = self._build(str(method), config)
            except InputError as error:
                scorer = error
            self._scorers[key] = scorer
        if isinstance(scorer, InputError):
            raise InputError(*scorer.faults)
        return scorer

    def scorers(self) -> list[Scorer]:
        """Those that the cases so far have needed."""
        return [scorer for scorer in self._scorers.values() if isinstance(scorer, Scorer)]

    async def aclose(self) -> None:
        for scorer in self.scorers():
            await scorer.evaluator.aclose()

    def _build(self, method: str, config: Mapping[str, Any]) -> Scorer:
        options = {key: value for key, value in config.items() if key != "method"}
        evaluator = self._configure(method, options)
        evaluator.prepare(self._models)
        remember_key_variables()
        foreign = not type(evaluator).__module__.startswith("evalkeel.")
        if foreign:
            remember_secrets_in(evaluator)
        identity = [method, evaluator.revision, evaluator.pass_mark, evaluator.describe()]
        evaluate = evaluator.evaluate
        if type(evaluator).evaluate is Evaluator.evaluate:
            evaluate = Placement(evaluator, may_move=self._spread).evaluate
        return Scorer(method, evaluator, content_hash(identity), evaluate, foreign)

    def _configure(self, method: str, options: dict[str, Any]) -> Evaluator:
        where = f"evaluator '{method}'"
        factory = self._from_code[method] if method in self._from_code else EVALUATORS[method]
        if isinstance(factory, Evaluator):
            # A case's pass mark must not change the caller's object.
            instance = copy(factory) if options else factory
            factory = lambda: instance  # noqa: E731
        pass_mark = None if "pass_mark" in parameters(factory) else options.pop("pass_mark", None)
        built = build(factory, options, where)
        try:
            evaluator = usable(built)
        except InputError as error:
            raise error.at(where) from None
        if pass_mark is not None:
            evaluator.pass_mark = convert(pass_mark, Share, f"{where}: pass_mark")
        return evaluator
