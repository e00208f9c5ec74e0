"""The world that an agent left behind has the reference's fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import EvaluatorError, Rule
from evalkeel.evaluators.mismatches import describe_mismatches
from evalkeel.evaluators.rules.structured.fields import FieldMatcher, decoded


class _StateMatcher(FieldMatcher):
    def fields(self, given: Any, expected: Any, path: str = "") -> Iterator[tuple[str, bool]]:
        if expected == {}:  # `refunds: {}` says that there are none, and must be able to fail.
            yield path or "$", given == {}
        else:
            yield from super().fields(given, expected, path)


@dataclass(kw_only=True, eq=False)
class State(Rule):
    """The score is the share of the expected fields that are right."""

    fields: dict[str, Any] | None = None
    """In place of the reference, where another metric needs that."""
    allow_extra: bool = True
    """Fields that the reference lacks do no harm."""
    case_sensitive: bool = False

    def check(self, case: EvalSample) -> None:
        if not isinstance(self._expected(case), dict | list | tuple):
            raise InputError(
                "there is no state to expect. Give an object such as "
                '{"order": {"status": "refunded"}} as its \'reference\', or as the option fields.'
            )

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        """`score()` is given a text alone, which then stands for the state."""
        return self._grade(case, text)

    def needed_outputs(self, case: EvalSample) -> Sequence[str]:
        return ("state",)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        if answer.state is None:
            raise EvaluatorError(
                "the answer came with no 'state'. Have the application or its tools return one."
            )
        return self._grade(case, answer.state)

    def _expected(self, case: EvalSample) -> Any:
        return decoded(case.reference) if self.fields is None else self.fields

    def _grade(self, case: EvalSample, state: Any) -> Verdict:
        state, expected = decoded(state), self._expected(case)
        offers_several = isinstance(expected, list | tuple) and not isinstance(state, list)
        options = map(decoded, expected) if offers_several and expected else [expected]
        verdicts = (self._by_field(state, option) for option in options)
        return max(verdicts, key=lambda verdict: verdict.score)

    def _by_field(self, state: Any, expected: Any) -> Verdict:
        matcher = _StateMatcher(self.case_sensitive, self.allow_extra)
        fields = dict(matcher.fields(state, expected))
        detail: dict[str, Any] = {"rule": "by field", "fields": fields}
        if not all(fields.values()):
            detail["reason"] = describe_mismatches(matcher, state, expected)
        return Verdict(sum(fields.values()) / len(fields), None, detail)
