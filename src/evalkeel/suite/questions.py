"""What a case asks, apart from how its answer is judged."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from evalkeel.core.case import EvalSample
from evalkeel.suite.readers.spellings import RECORDED


def question_hash(case: EvalSample, variables: Collection[str] = ()) -> str:
    """Equal for cases that ask the model the same thing, whatever their references."""
    turns = tuple(replace(turn, reference=None) for turn in case.turns)
    return replace(case, reference=None, relevant=None, turns=turns).content_hash(variables)


def own_metadata(case: EvalSample) -> dict[str, Any]:
    """The metadata, without what a recorded row says of its answer."""
    if not (case.is_recorded or case.trials):
        return case.metadata
    return {key: value for key, value in case.metadata.items() if key not in RECORDED}
