"""The answer is the reference."""

from dataclasses import dataclass

from evalkeel.evaluators.base import Rule, Verdict
from evalkeel.suite.case import EvalSample


@dataclass(kw_only=True, eq=False)
class Exact(Rule):
    def verdict(self, case: EvalSample, text: str) -> Verdict:
        return Verdict(float(text.strip() == str(case.reference)), text.strip())
