"""What every kind of instruction shares."""

import operator
from typing import Annotated, Literal

import msgspec

Amount = Annotated[int, msgspec.Meta(ge=0)]
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
Relation = Literal["less than", "at most", "exactly", "at least", "more than"]

_COMPARISONS = {
    "less than": operator.lt,
    "at most": operator.le,
    "exactly": operator.eq,
    "at least": operator.ge,
    "more than": operator.gt,
}


class Outcome(msgspec.Struct, frozen=True, gc=False):
    followed: bool
    found: int | str | None = None
    """The count, or the words, that decided it."""


class Instruction(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="id"):
    """A subclass's tag is the kind's id, and its fields are the kind's arguments."""

    def check(self, text: str) -> Outcome:
        raise NotImplementedError


def counted(count: int, relation: Relation, limit: int) -> Outcome:
    return Outcome(_COMPARISONS[relation](count, limit), count)
