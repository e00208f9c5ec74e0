"""What a reading gives, and the verdict that follows from it."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.score import Verdict

T = TypeVar("T")


class Found(msgspec.Struct, Generic[T], frozen=True, gc=False):
    value: T
    text: str
    """The answer as it is shown to the user."""
    rule: str = ""
    hedged: bool = False
    """The reply offers several answers where one is wanted."""
    unsure: str = ""
    """Why this may not be what the reply means. Empty if there is no such doubt."""

    def by(self, rule: str, unsure: str = "") -> "Found[T]":
        return Found(self.value, self.text, rule, self.hedged, self.unsure or unsure)

    def verdict(self, right: bool, unsure: str = "") -> Verdict:
        """`unsure` adds a doubt about the comparison to any about the reading."""
        detail = {"rule": self.rule}
        if self.hedged:
            detail["reason"] = "several answers"
        if doubt := unsure or self.unsure:
            detail["unsure"] = doubt
        flags = (Flag.UNSURE,) if doubt else ()
        return Verdict(float(right and not self.hedged), self.text, detail, flags)


def no_answer(unsure: str = "") -> Verdict:
    if unsure:
        return Verdict(0.0, None, {"rule": "none", "unsure": unsure}, (Flag.NO_ANSWER, Flag.UNSURE))
    return Verdict(0.0, None, {"rule": "none"}, (Flag.NO_ANSWER,))


def stops_in_working(answer: Completion, rule: str) -> bool:
    """A calculation that the token limit cut short has only intermediate results."""
    is_guess = rule in ("last mention", "conclusion", "bold")
    return is_guess and Flag.CUT_OFF in answer.flags and "=" in answer.text


def read_references(case: EvalSample, read: Callable[[str], T | None], wanted: str) -> list[T]:
    """Each right answer of the case. `wanted` completes "Write ..." in the error."""
    reference = case.reference
    if reference is None or reference in ("", []):
        raise InputError(f"the case has no reference. Write {wanted}.")
    values = []
    for item in reference if isinstance(reference, (list, tuple)) else (reference,):
        value = None if isinstance(item, (dict, list)) else read(str(item))
        if value is None:
            raise InputError(
                f"cannot read the reference {item!r:.80}. Write {wanted}, or use another evaluator."
            )
        values.append(value)
    return values
