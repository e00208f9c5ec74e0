"""Build the evaluators that a run's cases need, each once."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import remember_key_variables, remember_secrets_in
from evalkeel.base.validation import Share, build, convert, parameters
from evalkeel.core.case import EvalSample
from evalkeel.core.score import UNNAMED, Score, Status, Verdict
from evalkeel.evaluators.auto import pick_method
from evalkeel.evaluators.base import Evaluator
from evalkeel.evaluators.executor import ScoreExecutor
from evalkeel.evaluators.metrics import MetricConfig, MetricSet, parts_of
from evalkeel.evaluators.objects import FunctionEvaluator, as_evaluator
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.evaluators.scorer import Scorer
from evalkeel.evaluators.weighted import Weighted
from evalkeel.runners.pool import ModelPool
from evalkeel.suite.evaluator_config import AUTO, WEIGHTED, Config


class Metric(NamedTuple):
    """One metric of one case."""

    name: str
    scorer: Scorer
    hash: str
    must_pass: bool

    def scored(self, verdict: Verdict) -> Score:
        scorer, score = self.scorer, verdict.score
        outcome = score, scorer.passes(score), verdict.extracted, verdict.detail, None
        return Score("scored", *outcome, scorer.name, self.hash, verdict.flags, self.must_pass)

    def unscored(self, status: Status, error: str, detail: dict[str, Any] | None = None) -> Score:
        outcome = None, None, None, detail or {}, error
        return Score(status, *outcome, self.scorer.name, self.hash, (), self.must_pass)


class Scoring:
    def __init__(self, models: ModelPool, chosen: MetricSet, *, spread: bool = True) -> None:
        """`spread` lets a user's slow evaluator move to other processes."""
        self.chosen = chosen
        self._spread = spread
        self._models = models
        self._defaults = chosen.for_case(EvalSample())
        self._scorers: dict[object, Scorer | InputError] = {}

    def metrics(self, case: EvalSample) -> tuple[Metric, ...]:
        """Raises one `InputError` for all those that cannot be built."""
        own = case.evaluator_config or case.metrics
        found = []
        faults: list[str] = []
        for each in self.chosen.for_case(case) if own else self._defaults:
            try:
                scorer = self._scorer(each.config, each.key, case)
            except InputError as error:
                faults += of_metric(error, each).faults
            else:
                must_pass = each.must_pass or case.must_pass
                found.append(Metric(each.name, scorer, scorer.hash_for(case), must_pass))
        if faults:
            raise InputError(*faults)
        return tuple(found)

    def scorers(self) -> list[Scorer]:
        """Those that the cases so far have needed."""
        return [scorer for scorer in self._scorers.values() if isinstance(scorer, Scorer)]

    async def aclose(self) -> None:
        for scorer in self.scorers():
            await scorer.evaluator.aclose()

    def _scorer(self, config: Config, config_key: str, case: EvalSample) -> Scorer:
        method = config.get("method", AUTO)
        if method == AUTO:
            method = pick_method(case, config)
        key: tuple[str, ...] = str(method), config_key
        parts = []
        if method == WEIGHTED:  # `auto` may pick other parts for each case
            for part in parts_of(config):
                part.pop("weight", None)
                parts.append(self._scorer(part, content_hash(part), case))
            key += tuple(part.hash for part in parts)
        if (scorer := self._scorers.get(key)) is None:
            try:
                scorer = self._build(str(method), config, parts)
            except InputError as error:
                scorer = error
            self._scorers[key] = scorer
        if isinstance(scorer, InputError):
            raise InputError(*scorer.faults)
        return scorer

    def _build(self, method: str, config: Config, parts: Sequence[Scorer]) -> Scorer:
        options = {key: value for key, value in config.items() if key != "method"}
        evaluator = self._configure(method, options)
        if isinstance(evaluator, Weighted):
            evaluator.combine(parts)
        evaluator.prepare(self._models)
        remember_key_variables()
        foreign = method in self.chosen.code or not evaluator.__module__.startswith("evalkeel.")
        if foreign:
            remember_secrets_in(evaluator)
        identity = [method, evaluator.revision, evaluator.pass_mark, evaluator.describe()]
        evaluate = evaluator.evaluate
        if type(evaluator).evaluate is Evaluator.evaluate:
            evaluate = ScoreExecutor(evaluator, may_move=self._spread).evaluate
        return Scorer(method, evaluator, content_hash(identity), evaluate, foreign)

    def _configure(self, method: str, options: dict[str, Any]) -> Evaluator:
        where = f"evaluator '{method}'"
        code = self.chosen.code
        source = code[method] if method in code else EVALUATORS[method]
        is_factory = isinstance(source, type) or method not in code
        takes_mark = is_factory and "pass_mark" in parameters(source)
        pass_mark = None if takes_mark else options.pop("pass_mark", None)
        built: object
        if is_factory:
            built = build(source, options, where)
        elif isinstance(source, Evaluator) or not callable(source):
            # A case's pass mark must not change the caller's object.
            built = build(lambda: source if pass_mark is None else copy(source), options, where)
        else:
            built = build(FunctionEvaluator, {"function": source, "options": options}, where)
        try:
            evaluator = as_evaluator(built)
        except InputError as error:
            raise error.at(where) from None
        if pass_mark is not None:
            evaluator.pass_mark = convert(pass_mark, Share, f"{where}: pass_mark")
        return evaluator


def of_metric(error: InputError, metric: Metric | MetricConfig) -> InputError:
    """The error, saying which metric it is about if that has a name."""
    return error if metric.name == UNNAMED else error.at(f"metric '{metric.name}'")
