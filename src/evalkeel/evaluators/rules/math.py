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
from evalkeel.reading.expressions import Expressions, repeats_task
from evalkeel.reading.found import Outcome, no_answer, read_references, stops_in_working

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
        reader = Expressions(case.question)
        keys = read_references(case, str, _WANTED)
        verdicts = [await self._verdict(reader, answer, key) for key in keys]
        # Any key will do. A failure is sure only if it is sure of every key.
        return max(verdicts, key=lambda v: (v.score, bool(v.score) != (Flag.UNSURE in v.flags)))

    async def _verdict(self, reader: Expressions, answer: Completion, written: str) -> Verdict:
        key = reader.read_key(written)
        if answer.text.strip() == written.strip():
            return Verdict(1.0, key.text, {"rule": "whole answer"})
        found = reader.read_for(key.value, answer.text)
        if found is None or stops_in_working(answer, found.rule):
            return no_answer(key.unsure)
        if found.value == key.text:
            return found.verdict(True)
        right, doubt = await self._check(found.value, key.value, reader.question.written)
        return found.verdict(right, key.unsure or doubt)

    async def _check(self, value: str, key: str, question: str) -> Outcome:
        if value.replace(" ", "") == key.replace(" ", ""):
            return True, ""
        if _INTEGER.fullmatch(value) and _INTEGER.fullmatch(key):
            return int(value) == int(key), ""
        if repeats_task(value, question):
            return False, ""
        return await same_answer(value, key, question, self.timeout)
