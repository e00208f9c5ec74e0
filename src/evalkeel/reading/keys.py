"""The key of a choice question, as people type it."""

import re
from functools import lru_cache
from typing import NamedTuple

from evalkeel.reading.choices import leading_marks
from evalkeel.reading.normalising import plain
from evalkeel.reading.options import Options, letters_of
from evalkeel.reading.words import LONGEST_SENTENCE

_LETTERS = re.compile(
    r"[(\[]?[A-Za-z][)\]]?(?:(?:[ ,、;/|和]|and){0,5}[(\[]?[A-Za-z][)\]]?)*[.。]?"
)
_NUMBERED = re.compile(r"(?:\(?\d{1,3}[.、:)] ?[A-Za-z][ ,;、\n]*){2,}")
_LABELLED = re.compile(r"^(?:(?:正确)?答案[是为]?|(?i:(?:the )?answer(?: is)?)) ?:? ?")
_LONGEST_KEY = 60


class Key(NamedTuple):
    letters: str
    ordered: bool = False
    """One letter for each sub-question, where otherwise all are selected for one question."""


@lru_cache(maxsize=1024)
def read_key(written: str, options: Options, count_from: int | None = None) -> Key | None:
    """A lone letter is a label. Anything longer is an option's text before it is several labels."""
    if count_from is not None and written.isdecimal():
        index = int(written[:9]) - count_from
        return Key(chr(ord("A") + index)) if 0 <= index < options.count else None
    if len(written) == 1 and 0 <= ord(written) - ord("A") < options.count:
        return Key(written)
    text = plain(written)
    letters = _letters(text, options)
    if len(letters) != 1 and (named := options.index_of(text)) is not None:
        return Key(chr(ord("A") + named))
    if not letters:
        start = _LABELLED.sub("", text)[:LONGEST_SENTENCE]
        labelled = "".join(sorted(set(letters_of(leading_marks(start, options, by_text=False)))))
        return Key(labelled) if labelled else None
    in_order = list(letters) == sorted(letters)
    by_parts = options.lists > 1 and not (text.isalpha() and in_order)
    if len(letters) > 1 and (by_parts or text[0].isdigit() or len(set(letters)) < len(letters)):
        return Key(letters, ordered=True)
    return Key("".join(sorted(letters)))


def _letters(text: str, options: Options) -> str:
    """The letters of a key that holds nothing else."""
    if len(text) > _LONGEST_KEY or not (_LETTERS.fullmatch(text) or _NUMBERED.fullmatch(text)):
        return ""
    letters = re.sub("and|[^A-Za-z]", "", text)
    is_word = text.isalpha() and not text.isupper() and list(text) != sorted(set(text.lower()))
    if (is_word and len(text) > 1) or ord(max(letters.upper())) - ord("A") >= options.count:
        return ""
    return letters.upper()
