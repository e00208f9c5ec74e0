"""Where two answers differ: by word, or in Chinese by character."""

import re
from typing import NamedTuple

from rapidfuzz.distance import Indel

from evalkeel.base.language import HAN

_TOKEN = re.compile(f"[^\\W{HAN}]+|\\s+|.", re.DOTALL)
# Less than this between two changes is the same by chance, and would make confetti of them.
_SHORTEST_MATCH = 3
_LEAST_SHARED = 0.3
_SHORT_ANSWER = 200


class Piece(NamedTuple):
    text: str
    changed: bool


def marked(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces. Long texts with little in common are left unmarked, and readable."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    steps = Indel.opcodes(old, new).as_list()
    sides: tuple[list[Piece], list[Piece]] = [], []
    for number, (kind, old_start, old_end, new_start, new_end) in enumerate(steps):
        between = 0 < number < len(steps) - 1
        changed = kind != "equal" or (between and old_end - old_start < _SHORTEST_MATCH)
        _extend(sides[0], "".join(old[old_start:old_end]), changed)
        _extend(sides[1], "".join(new[new_start:new_end]), changed)
    shared = sum(len(piece.text) for piece in sides[0] if not piece.changed)
    longest = max(len(before), len(after))
    if longest > _SHORT_ANSWER and shared < _LEAST_SHARED * longest:
        return [Piece(before, False)], [Piece(after, False)]
    return sides


def _extend(pieces: list[Piece], text: str, changed: bool) -> None:
    if pieces and pieces[-1].changed == changed:
        text = pieces.pop().text + text
    if text:
        pieces.append(Piece(text, changed))
