"""Split a text so that a model reads all of it, and join the vectors of the parts."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkeel.evaluators.base import EvaluatorError

Vector = NDArray[np.float32]

_BREAKS_BEST_FIRST = (
    re.compile(r"""[。！？!?]+[”’"')）]*|\.[”’"')]*\s|\n"""),
    re.compile(r"[，；：、]|[,;:]\s"),
    re.compile(r"\s"),
)
# Text this much longer than the limit is split without being counted.
_MAX_CHARACTERS_PER_TOKEN = 16


def split_to_fit(text: str, count_tokens: Callable[[str], int], limit: int) -> list[str]:
    """Parts within the limit, cut between sentences unless one sentence alone is too long."""
    text = text.strip()
    short = len(text) <= limit * _MAX_CHARACTERS_PER_TOKEN
    if len(text) <= 1 or (short and count_tokens(text) <= limit):
        return [text]
    cut = _best_cut(text)
    halves = text[:cut], text[cut:]
    return [part for half in halves for part in split_to_fit(half, count_tokens, limit)]


def _best_cut(text: str) -> int:
    middle = len(text) // 2
    for pattern in _BREAKS_BEST_FIRST:
        if cuts := [match.end() for match in pattern.finditer(text) if match.end() < len(text)]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return middle


def pooled(vectors: ArrayLike, parts: Sequence[str]) -> Vector:
    """One unit vector: the mean direction of the parts, weighted by their length."""
    mean = np.average(_unit(vectors), axis=0, weights=[len(part) for part in parts])
    return _unit(mean)


def _unit(vectors: ArrayLike) -> Vector:
    array = np.asarray(vectors, np.float32)
    lengths = np.linalg.norm(array, axis=-1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise EvaluatorError("the embedding model gave a vector that is zero or not a number")
    unit: Vector = array / lengths
    return unit
