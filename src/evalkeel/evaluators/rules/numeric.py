"""The answer is the reference's number."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import msgspec

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.reading.found import best, no_answer, read_references, stops_in_working

Margin = Annotated[float, msgspec.Meta(ge=0, le=1e300)]

_WANTED = 'one number, such as 42, "$1,200", "3/4", "35%", "3.5万" or "5 km"'


@dataclass(kw_only=True, eq=False)
class Numeric(Rule):
    tolerance: Margin = 0.0
    """The largest difference that passes, in the reference's unit."""
    relative_tolerance: Margin = 0.0
    """The same, as a share of the reference."""
    percent_as_fraction: bool | None = None
    """Whether 35% equals 0.35. If unset, only where the question asks for a share."""
    revision: ClassVar[int] = 2

    def check(self, case: EvalSample) -> None:
        if not _is_count(str(case.reference)):
            from evalkeel.reading.numbers import read_number

            read_references(case, read_number, _WANTED)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        verdict = self.verdict(case, answer.text)
        return no_answer() if stops_in_working(answer, verdict.detail["rule"]) else verdict

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        if (bare := text.strip()) == str(case.reference) and _is_count(bare):
            return Verdict(1.0, bare, {"rule": "whole answer"})
        from evalkeel.reading.numbers import FORMULA, Numbers, read_number
        from evalkeel.reading.tolerance import target

        options = self.tolerance, self.relative_tolerance, self.percent_as_fraction
        targets = read_references(
            case,
            lambda key: (n := read_number(key)) and target(n, key, case.question, *options),
            _WANTED,
        )
        return Numbers(case.question).verdict(
            text,
            lambda value, written: (False, "the answer is a formula") if value is FORMULA else best([t.check(value, written) for t in targets]),
        )


def _is_count(text: str) -> bool:
    """Bare digits need no reader, whose patterns take a while to compile."""
    return text.isdecimal() and len(text) < 30
