"""The answer gives the reference, perhaps among other words."""

from dataclasses import dataclass
from typing import ClassVar

import msgspec

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.rules.references import ReferenceRule

_YES_OR_NO = frozenset(("yes", "no", "true", "false", "是", "是的", "否", "不是", "对", "错"))
_IF_ASKED = frozenset(("t", "f", "会", "不会", "能", "不能", "可以", "不可以", "正确", "错误"))


@dataclass(kw_only=True, eq=False)
class ShortAnswer(ReferenceRule):
    revision: ClassVar[int] = 2

    def compare(self, case: EvalSample, text: str, reference: str) -> Verdict:
        bare = text.strip().removesuffix(".").removesuffix("。")
        if text == reference or bare.lower() == reference.lower():
            return Verdict(1.0, bare, {"rule": "whole answer", "reference": reference})
        if bare.isdecimal() and reference.isdecimal() and (bare + reference).isascii():
            return Verdict(0.0, bare, {"rule": "another number"})
        if not bare:
            return Verdict(0.0, None, {"rule": "empty"}, (Flag.NO_ANSWER,))
        if _is_yes_or_no(reference, case.question):
            from evalkeel.evaluators.rules.boolean import Boolean

            verdict = Boolean().verdict(msgspec.structs.replace(case, reference=reference), text)
            if Flag.NO_ANSWER not in verdict.flags:
                return verdict
        # Its patterns take a while to compile, and a run of bare answers needs none of them.
        from evalkeel.reading.short.matching import match_reference

        return match_reference(reference, text, case.question, str(case.reference))


def _is_yes_or_no(reference: str, question: str) -> bool:
    word = reference.strip(" .。").lower()
    return word in _YES_OR_NO or (
        word in _IF_ASKED and any(cue in question.lower() for cue in ("true", "吗", "是否", "判断"))
    )
