"""The answer is the reference's number."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

import msgspec

from evalkeel.evaluators.base import Rule, Verdict
from evalkeel.evaluators.extraction.found import no_answer, read_references, stops_in_working
from evalkeel.evaluators.extraction.numbers import (
    asked_scale,
    extract_number,
    read_number,
    rounds_to,
)
from evalkeel.evaluators.extraction.numerals import Number
from evalkeel.evaluators.extraction.quantities import Quantity
from evalkeel.runners.types import Completion
from evalkeel.suite.case import EvalSample

Margin = Annotated[float, msgspec.Meta(ge=0, le=1e300)]

_WANTED = 'one number, such as 42, "$1,200", "3/4", "35%", "3.5万" or "5 km"'
# A spreadsheet writes 0.1 + 0.2 as 0.30000000000000004.
_FLOAT_ERROR = Fraction(1, 10**14)
_DIGITS_FOR_A_FRACTION = 3


@dataclass(kw_only=True, eq=False)
class Numeric(Rule):
    tolerance: Margin = 0.0
    """The largest difference that passes, in the reference's unit."""
    relative_tolerance: Margin = 0.0
    """The same, as a share of the reference."""
    percent_as_fraction: bool = True
    """Whether 35% equals 0.35."""

    def check(self, case: EvalSample) -> None:
        read_references(case, read_number, _WANTED)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        verdict = self.verdict(case, answer.text)
        return no_answer() if stops_in_working(answer, verdict.detail["rule"]) else verdict

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        found = extract_number(text, case.question)
        if found is None:
            return no_answer()
        for reference in read_references(case, read_number, _WANTED):
            for answer in found.value:
                if answer == reference or self._matches(answer, reference, case.question):
                    return found.verdict(True)
        return found.verdict(False)

    def _matches(self, answer: Quantity, reference: Quantity, question: str) -> bool:
        if answer.unit and reference.unit:
            converted = answer.in_base_units / reference.unit.size
            return answer.unit.kind == reference.unit.kind and self._close(converted, reference)
        readings = [answer.number]
        if self.percent_as_fraction and answer.is_percentage:
            readings.append(answer.in_base_units)
        if self.percent_as_fraction and reference.unit and reference.is_percentage:
            readings.append(answer.number / reference.unit.size)
        if reference.number and answer.number / Fraction(reference.number) >= 50:
            readings.append(Fraction(answer.number, asked_scale(question)))
        return any(self._close(number, reference) for number in readings)

    def _close(self, number: Number, reference: Quantity) -> bool:
        wanted = reference.number
        if number == wanted:
            return True
        difference = abs(Fraction(number - wanted))
        if self.tolerance and difference <= Fraction(str(self.tolerance)):
            return True
        share = self.relative_tolerance
        if share and difference <= abs(wanted * Fraction(str(share))):
            return True
        if difference.denominator == 1:
            return False
        return (
            difference <= abs(wanted * _FLOAT_ERROR)
            or rounds_to(wanted, number, _DIGITS_FOR_A_FRACTION)
            or rounds_to(number, wanted, _DIGITS_FOR_A_FRACTION)
        )
