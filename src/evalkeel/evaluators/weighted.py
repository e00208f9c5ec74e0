"""Several evaluators on one case."""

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
from evalkeel.evaluators.base import Evaluator, EvaluatorError, Verdict
from evalkeel.evaluators.scoring import AUTO, Scorer, Scoring
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.client.pool import ModelPool
from evalkeel.suite.evaluator_config import as_config


@dataclass(kw_only=True, eq=False)
class Weighted(Evaluator):
    evaluators: list[str | dict[str, Any]]
    """Names, or configurations that may add a `weight` (1 by default)."""
    pass_mark: Share = math.nan
    """If unset, the weighted mean of the parts' own pass marks."""

    def __post_init__(self) -> None:
        if not self.evaluators:
            raise InputError("'evaluators' is empty. List at least one.")
        self._configs = [as_config(part) for part in self.evaluators]
        self._weights = [
            convert(config.pop("weight", 1), Positive, f"the weight of part {number}")
            for number, config in enumerate(self._configs, 1)
        ]
        if not math.isfinite(sum(self._weights)):
            raise InputError("a weight is infinite. Give numbers such as 2 or 0.3.")

    def prepare(self, models: ModelPool) -> None:
        self._scoring = Scoring(models)
        # `auto` has no scorer until it sees a case.
        self._named = [
            None
            if config.get("method", AUTO) == AUTO
            else self._scoring.scorer_from(config, EvalSample())
            for config in self._configs
        ]
        if math.isnan(self.pass_mark):
            marks = (part.evaluator.pass_mark if part else 1.0 for part in self._named)
            self.pass_mark = self._mean(marks)

    def check(self, case: EvalSample) -> None:
        faults: list[str] = []
        for part in self._parts(case):
            try:
                part.evaluator.check(case)
            except InputError as error:
                faults += error.at(f"part '{part.name}'").faults
        if faults:
            raise InputError(*faults)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        parts = self._parts(case)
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
        return Verdict(
            self._mean(verdict.score for verdict in verdicts),
            next((verdict.extracted for verdict in verdicts if verdict.extracted), None),
            detail,
            tuple(dict.fromkeys(flag for verdict in verdicts for flag in verdict.flags)),
            usage,
        )

    def paid_calls(self) -> Sequence[ModelClient]:
        return [call for part in self._named if part for call in part.evaluator.paid_calls()]

    async def aclose(self) -> None:
        await self._scoring.aclose()

    def describe(self) -> dict[str, Any]:
        parts = zip(self._configs, self._weights, self._named, strict=True)
        return {
            "evaluators": [
                {"method": part.name, "weight": weight, "hash": part.hash}
                if part
                else {**config, "method": AUTO, "weight": weight}
                for config, weight, part in parts
            ]
        }

    def _parts(self, case: EvalSample) -> list[Scorer]:
        pairs = zip(self._named, self._configs, strict=True)
        return [part or self._scoring.scorer_from(config, case) for part, config in pairs]

    def _mean(self, values: Iterable[float]) -> float:
        return math.fsum(map(operator.mul, values, self._weights)) / math.fsum(self._weights)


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
