"""The answer is the reference's date, however each is written."""

from dataclasses import dataclass

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.extraction.dates import Day, extract_date, read_date
from evalkeel.reading.found import no_answer, read_references

_WANTED = 'one date, such as "2024-03-05", "2024年3月5日", "March 5" or "2024-03"'


@dataclass(kw_only=True, eq=False)
class Date(Rule):
    day_first: bool = False
    """Whether 03/05/2024 is the third of May."""

    def check(self, case: EvalSample) -> None:
        self._references(case)

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        found = extract_date(text, case.question, self.day_first)
        if found is None:
            return no_answer()
        references = self._references(case)
        return found.verdict(any(found.value[0].agrees_with(day) for day in references))

    def _references(self, case: EvalSample) -> list[Day]:
        return read_references(case, lambda written: read_date(written, self.day_first), _WANTED)
