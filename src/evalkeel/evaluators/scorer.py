"""An evaluator that is ready for use, and the one check that every verdict passes."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import msgspec

from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import describe_error
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.returned import as_usage, plain_data

# 0.6 as a weighted mean or as 3 of 5 must meet a pass mark of 0.6.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, slots=True)
class Scorer:
    """An evaluator, with the name and hash that its rows record."""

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
        if isinstance(given, Verdict) and isinstance(given.score, Verdict):  # from `score`
            given = given.score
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
