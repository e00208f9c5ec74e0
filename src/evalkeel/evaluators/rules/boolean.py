"""The answer says yes or no, true or false, as the reference does."""

from dataclasses import dataclass

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.extraction.yes_no import extract_yes_no, read_yes_no
from evalkeel.reading.found import no_answer, read_references

_WANTED = 'yes or no, true or false, "对" or "错", "是" or "否"'


@dataclass(kw_only=True, eq=False)
class Boolean(Rule):
    def check(self, case: EvalSample) -> None:
        read_references(case, read_yes_no, _WANTED)

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        found = extract_yes_no(text, case.question)
        if found is None:
            return no_answer()
        return found.verdict(found.value in read_references(case, read_yes_no, _WANTED))
