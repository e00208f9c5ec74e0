"""The weighted mean of several evaluators, as one score."""

import asyncio
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.validation import Positive, Share, convert
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Usage
from evalkeel.core.score import SETTLED_BY, Verdict, is_unsettled
from evalkeel.evaluators.auto import method_named_by
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.doubt import JUDGE
from evalkeel.evaluators.scorer import Scorer
from evalkeel.runners.client.client import ModelClient
from evalkeel.suite.evaluator_config import AUTO, as_config


@dataclass(kw_only=True, eq=False)
class Weighted(Evaluator):
    evaluators: list[str | dict[str, Any]]
    """Names, or configurations that may add a `weight` (1 by default)."""
    pass_mark: Share = math.nan
    """If unset, the weighted mean of the parts' own pass marks."""

    def __post_init__(self) -> None:
        self._configs = [as_config(part) for part in self.evaluators]
        self._weights = [
            convert(config.pop("weight", 1), Positive, f"the weight of part {number}")
            for number, config in enumerate(self._configs, 1)
        ]
        if not math.isfinite(sum(self._weights)):
            raise InputError("a weight is infinite. Give numbers such as 2 or 0.3.")

    def combine(self, parts: Sequence[Scorer]) -> None:
        """Take a scorer for each of `evaluators`."""
        self.parts = parts
        if math.isnan(self.pass_mark):
            pairs = zip(self._configs, parts, strict=True)
            self.pass_mark = self._mean(_pass_mark(*pair) for pair in pairs)

    def check(self, case: EvalSample) -> None:
        faults: list[str] = []
        for part in self.parts:
            try:
                part.evaluator.check(case)
            except InputError as error:
                faults += error.at(f"part '{part.name}'").faults
        if faults:
            raise InputError(*faults)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        parts = self.parts
        attempts = (_attempt(part, case, answer) for part in parts)
        if sum(not part.evaluator.instant for part in parts) > 1:
            outcomes = await asyncio.gather(*attempts)
        else:
            outcomes = [await attempt for attempt in attempts]
        reports = list(map(_report, parts, self._weights, outcomes))
        detail = {"rule": "weighted mean", "parts": reports}
        usages: list[Usage] = [outcome.usage for outcome in outcomes if outcome.usage]
        usage = reduce(operator.add, usages) if usages else None
        if failed := [f"{r['method']}: {r['error']}" for r in reports if "error" in r]:
            raise EvaluatorError("; ".join(failed), detail, usage)
        verdicts = [outcome for outcome in outcomes if isinstance(outcome, Verdict)]
        judges = [
            verdict.detail[SETTLED_BY] for verdict in verdicts if SETTLED_BY in verdict.detail
        ]
        if judges and not any(map(is_unsettled, verdicts)):
            detail[SETTLED_BY] = judges[0]
        return Verdict(
            self._mean(verdict.score for verdict in verdicts),
            next((verdict.extracted for verdict in verdicts if verdict.extracted), None),
            detail,
            tuple(dict.fromkeys(flag for verdict in verdicts for flag in verdict.flags)),
            usage,
        )

    def paid_calls(self) -> Sequence[ModelClient]:
        return [call for part in self.parts for call in part.evaluator.paid_calls()]

    async def calls_needed(self, case: EvalSample, answer: Completion) -> Sequence[ModelClient]:
        needed = [await part.evaluator.calls_needed(case, answer) for part in self.parts]
        return [call for calls in needed for call in calls]

    def describe(self) -> dict[str, Any]:
        return {"evaluators": list(map(_described, self._configs, self._weights, self.parts))}

    def _mean(self, values: Iterable[float]) -> float:
        return math.fsum(map(operator.mul, values, self._weights)) / math.fsum(self._weights)


def _is_auto(config: dict[str, Any]) -> bool:
    return bool(config.get("method", AUTO) == AUTO)


def _pass_mark(config: dict[str, Any], part: Scorer) -> float:
    """`auto` needs full marks, except where it leaves a sentence to the judge."""
    is_sentence = part.name == JUDGE and not method_named_by(config)
    return 1 if _is_auto(config) and not is_sentence else part.evaluator.pass_mark


def _described(config: dict[str, Any], weight: float, part: Scorer) -> dict[str, Any]:
    """Format 1 left out what `auto` picks. That is safe only for a rule that has not changed."""
    evaluator = part.evaluator
    if _is_auto(config) and evaluator.revision == 1 and not evaluator.paid_calls():
        return {**config, "method": AUTO, "weight": weight}
    return {"method": part.name, "weight": weight, "hash": part.hash}


async def _attempt(part: Scorer, case: EvalSample, answer: Completion) -> Verdict | EvaluatorError:
    """A failure is returned, so that what the other parts cost is still counted."""
    try:
        return await part.verdict(case, answer)
    except EvaluatorError as error:
        return error


def _report(part: Scorer, weight: float, outcome: Verdict | EvaluatorError) -> dict[str, Any]:
    report = {"method": part.name, "weight": weight, "detail": outcome.detail}
    if isinstance(outcome, EvaluatorError):
        return report | {"error": str(outcome)}
    score = outcome.score
    return report | {"score": score, "passed": part.passes(score), "extracted": outcome.extracted}
