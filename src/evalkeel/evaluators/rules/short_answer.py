"""The answer gives the reference, perhaps among other words."""

from dataclasses import dataclass

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.rules.references import ReferenceRule


@dataclass(kw_only=True, eq=False)
class ShortAnswer(ReferenceRule):
    def compare(self, case: EvalSample, text: str, reference: str) -> Verdict:
        bare = text.strip().removesuffix(".").removesuffix("。")
        if text == reference or bare.lower() == reference.lower():
            return Verdict(1.0, bare, {"rule": "whole answer", "reference": reference})
        if bare.isdecimal() and reference.isdecimal() and (bare + reference).isascii():
            return Verdict(0.0, bare, {"rule": "another number"})
        if not bare:
            return Verdict(0.0, None, {"rule": "empty"}, (Flag.NO_ANSWER,))
        # Its patterns take a while to compile, and a run of bare answers needs none of them.
        from evalkeel.evaluators.text.short.matching import match_reference

        return match_reference(reference, text, case)
