"""Finds whole words. Chinese has no spaces, so there any place is a word's edge."""

from collections.abc import Iterator

FIRST_UNSPACED = "\u2e80"


def is_spaced(character: str) -> bool:
    """Whether this is a letter or digit of a script that puts spaces between words."""
    return character.isalnum() and character < FIRST_UNSPACED


def find_word(word: str, text: str) -> Iterator[int]:
    """Where the word or phrase starts, when it is not part of a longer word or number."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
        if not _joins(word[0], before) and not _joins(word[-1], after):
            yield start
        start = text.find(word, end)


def has_word(word: str, text: str) -> bool:
    return word in text and next(find_word(word, text), None) is not None


def _joins(edge: str, outward: str) -> bool:
    if edge.isdigit() and outward[:1] == "." and outward[1:].isdigit():
        return True
    return is_spaced(edge) and is_spaced(outward[:1])
