"""Finds JSON in an answer. Nothing is repaired: JSON that a program could not load is not JSON."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

MAX_NESTING = 100

_FENCED = re.compile(r"\s*```[A-Za-z]*(.*)```\s*", re.DOTALL)
# Prose opens brackets too, as in "[0, 1)" and "{name}".
_OPENING = re.compile(r"""\{(?=\s*+(?:["'“}]|\w++\s*+:))|\[(?=[-+.,\w\s]*+["'\[\]{])""")
# A string that is never closed runs to the end of its line, so that no text is scanned twice.
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]')


def parse_json(text: str) -> Any:
    """The value that the whole text spells, or `ValueError`."""
    if text.count("[") + text.count("{") > MAX_NESTING and _extent(text, 0)[1] > MAX_NESTING:
        raise ValueError(f"JSON is nested more than {MAX_NESTING} deep")
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def unfenced(text: str) -> str:
    """The inside of the code fence, if the text is one."""
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text


def json_values(text: str) -> Iterator[tuple[Any, str]]:
    """The text's value if all of it is JSON, else each outermost object or array, with its source.

    The intact parts of a broken or unfinished value are not offered in its place.
    """
    whole = unfenced(text).strip()
    try:
        yield parse_json(whole), whole
        return
    except ValueError:
        position = 0
    while opening := _OPENING.search(text, position):
        position, _ = _extent(text, opening.start())
        source = text[opening.start() : position]
        try:
            yield parse_json(source), source
        except ValueError:
            continue


def _extent(text: str, start: int) -> tuple[int, int]:
    """Where the first bracket from `start` on closes, and the deepest nesting on the way."""
    depth = deepest = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in "[{":
            depth += 1
            deepest = max(deepest, depth)
        elif token[0] in "]}" and (depth := depth - 1) <= 0:
            return token.end(), deepest
    return len(text), deepest


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
