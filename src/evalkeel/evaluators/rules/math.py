"""The answer is equivalent to the reference's expression."""

import re
from dataclasses import dataclass
from typing import Annotated, ClassVar

import msgspec

from evalkeel.base.validation import Share
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator
from evalkeel.evaluators.rules.formulas import SECONDS, same_answer
from evalkeel.reading.expressions import (
    extract_expression,
    read_expression,
    repeats_task,
)
from evalkeel.reading.found import no_answer, read_references, stops_in_working

_WANTED = r'an expression, such as "\frac{\sqrt{2}}{2}", "x^2 + 1" or "(0, 1]"'
_INTEGER = re.compile(r"-?\d{1,100}")


@dataclass(kw_only=True, eq=False)
class Math(Evaluator):
    timeout: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = SECONDS
    """Seconds for one comparison. An answer that takes longer is left unscored."""
    pass_mark: Share = 1.0
    revision: ClassVar[int] = 2

    def check(self, case: EvalSample) -> None:
        read_references(case, str, _WANTED)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        keys = read_references(case, read_expression, _WANTED)
        verdicts = [await self._verdict(answer, key, case.question) for key in keys]
        # Any key will do. A failure is sure only if it is sure of every key.
        return max(verdicts, key=lambda v: (v.score, bool(v.score) != (Flag.UNSURE in v.flags)))

    async def _verdict(self, answer: Completion, key: str, question: str) -> Verdict:
        found = extract_expression(answer.text, question, key)
        if found is None or stops_in_working(answer, found.rule):
            return no_answer()
        if found.value.replace(" ", "") == key.replace(" ", ""):
            return found.verdict(True)
        if _INTEGER.fullmatch(found.value) and _INTEGER.fullmatch(key):
            return found.verdict(int(found.value) == int(key))
        if repeats_task(found.value, question):
            return found.verdict(False)
        return found.verdict(*await same_answer(found.value, key, question, self.timeout))
