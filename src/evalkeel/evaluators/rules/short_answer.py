"""The answer gives the reference, perhaps among other words."""

from dataclasses import dataclass

from evalkeel.evaluators.base import Verdict
from evalkeel.evaluators.text.references import ReferenceRule
from evalkeel.evaluators.text.short.matching import match_reference
from evalkeel.evaluators.text.short.reply import Reply
from evalkeel.runners.types import Flag
from evalkeel.suite.case import EvalSample


@dataclass(kw_only=True, eq=False)
class ShortAnswer(ReferenceRule):
    def __post_init__(self) -> None:
        self._last: tuple[EvalSample, str, Reply] | None = None

    def compare(self, case: EvalSample, text: str, reference: str) -> Verdict:
        bare = text.strip().removesuffix(".").removesuffix("。")
        if text == reference or bare.lower() == reference.lower():
            return Verdict(1.0, bare, {"rule": "whole answer", "reference": reference})
        if bare.isdecimal() and reference.isdecimal() and (bare + reference).isascii():
            return Verdict(0.0, bare, {"rule": "another number"})
        if not bare:
            return Verdict(0.0, None, {"rule": "empty"}, (Flag.NO_ANSWER,))
        return match_reference(reference, self._reply(case, text))

    def _reply(self, case: EvalSample, text: str) -> Reply:
        """One reading of the text serves all the references of a case."""
        last = self._last
        if last is None or last[0] is not case or last[1] is not text:
            last = self._last = case, text, Reply(text, case.question, case.reference)
        return last[2]
