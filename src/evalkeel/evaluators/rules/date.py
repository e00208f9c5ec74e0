"""The answer is the reference's date, however each is written."""

from dataclasses import dataclass
from typing import ClassVar

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.reading.dates import Dates, Day, read_date
from evalkeel.reading.found import best, read_references

_WANTED = 'one date, such as "2024-03-05", "2024年3月5日", "March 5" or "2024-03"'


@dataclass(kw_only=True, eq=False)
class Date(Rule):
    day_first: bool = False
    """Whether 03/05/2024 is the third of May."""
    revision: ClassVar[int] = 2

    def check(self, case: EvalSample) -> None:
        self._references(case)

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        dates, references = Dates(case.question, self.day_first), self._references(case)
        return dates.verdict(
            text, lambda day, written: best(dates.check(day, written, key) for key in references)
        )

    def _references(self, case: EvalSample) -> list[Day]:
        return read_references(case, lambda written: read_date(written, self.day_first), _WANTED)
