"""Finds whole words. Chinese has no spaces, so there any place is a word's edge."""

import re
from collections.abc import Iterator

FIRST_UNSPACED = "\u2e80"

_NUMBER_START = re.compile(r"(?:\d[.,]|(?<![\w%年月日点-])-)\Z", re.ASCII)
_GROUP = re.compile(r"\d{3}(?!\d)")
_MORE_DIGITS = re.compile(r"\.\d|,\d{3}(?!\d)")
_MORE_WORD = re.compile(r"'t\b|\+\+|#(?!\w)")


def is_spaced(character: str) -> bool:
    """Whether this is a letter or digit of a script that puts spaces between words."""
    return character.isalnum() and character < FIRST_UNSPACED


def find_word(word: str, text: str) -> Iterator[int]:
    """Where the word or phrase starts, when it is not part of a longer word or number."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        before, after = text[max(start - 2, 0) : start], text[end : end + 5]
        if not _joins_before(word, before) and not _joins_after(word, after):
            yield start
        start = text.find(word, end)


def has_word(word: str, text: str) -> bool:
    return word in text and next(find_word(word, text), None) is not None


def _joins_before(word: str, before: str) -> bool:
    """As in "0.5", "1,500" and "-5"."""
    if word[0].isdigit() and _NUMBER_START.search(before):
        return not before.endswith(",") or _GROUP.match(word) is not None
    return is_spaced(word[0]) and is_spaced(before[-1:])


def _joins_after(word: str, after: str) -> bool:
    """As in "5.5", "5,000", "can't" and "C++"."""
    more = _MORE_DIGITS if word[-1].isdigit() else _MORE_WORD
    return is_spaced(word[-1]) and (is_spaced(after[:1]) or more.match(after) is not None)
