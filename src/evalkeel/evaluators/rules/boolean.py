"""The answer says yes or no, true or false, as the reference does."""

from dataclasses import dataclass
from typing import ClassVar

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.reading.found import read_references
from evalkeel.reading.yes_no import YesNo, read_yes_no

_WANTED = 'yes or no, true or false, "对" or "错", "是" or "否"'


@dataclass(kw_only=True, eq=False)
class Boolean(Rule):
    revision: ClassVar[int] = 2

    def check(self, case: EvalSample) -> None:
        read_references(case, read_yes_no, _WANTED)

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        wanted = read_references(case, read_yes_no, _WANTED)
        return YesNo(case.question).verdict(text, lambda said, _: (said in wanted, ""))
