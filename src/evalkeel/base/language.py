"""Tells Chinese from other text, simplifies it, and cuts it into words."""

import re
from functools import cache
from typing import Any

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
"""The Chinese characters, as the inside of a character class."""

_HAN_RUN = re.compile(f"[{HAN}]+")
_LATIN_WORD = re.compile("[A-Za-z]+")
_KANA_OR_HANGUL = re.compile("[\u3041-\u30fa\uac00-\ud7a3]")


def is_chinese(text: str) -> bool:
    """Whether the text is mostly Chinese. A character weighs as much as a Latin word."""
    if text.isascii():
        return False
    characters = sum(map(len, _HAN_RUN.findall(text)))
    # Japanese and Korean borrow the characters, but mix in far more of their own letters.
    if not characters or 4 * len(_KANA_OR_HANGUL.findall(text)) > characters:
        return False
    return characters >= len(_LATIN_WORD.findall(text))


def simplified(text: str) -> str:
    """With Simplified characters in place of Traditional ones."""
    if text.isascii() or not _HAN_RUN.search(text):
        return text
    return str(_converter().convert(text.encode(errors="replace").decode()))  # no lone surrogates


@cache
def _converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def segment(text: str) -> list[str]:
    """Cuts text in any mix of Chinese and English into words, without spaces or punctuation."""
    import rjieba  # Slow to load, with its dictionary.

    return [word for word in rjieba.cut(text) if any(map(str.isalnum, word))]


def word_at(text: str, index: int) -> tuple[int, int]:
    """The start and end of the dictionary word that holds the character at `index`."""
    import rjieba

    spans = ((start, end) for _, start, end in rjieba.tokenize(text, "default", False))
    return next(span for span in spans if index < span[1])
