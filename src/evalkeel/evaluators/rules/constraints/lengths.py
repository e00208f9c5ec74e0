"""Instructions on how long an answer is."""

import re

from evalkeel.base.language import HAN
from evalkeel.base.validation import Count
from evalkeel.evaluators.rules.constraints.instruction import (
    Amount,
    Instruction,
    Outcome,
    Relation,
    Text,
    counted,
)
from evalkeel.reading.words import find_word

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_ASCII_WORD = re.compile(r"\w+", re.ASCII)
_SENTENCE_END = re.compile(
    r"""[.!?。！？](?:(?<=[。！？])[。！？!?]*+|(?<!\.\.)(?=["'”’)\]*]{0,4}(?:\s|$)))"""
    rf"|[!?](?=[{HAN}])"
)
# What precedes a full stop that ends no sentence: a title, an initial, or an item's number.
_SHORTENED = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|Inc|Ltd|No|[A-HJ-Z])|\b[A-Za-z]\.[A-Za-z]|\n *\d+)\Z"
)
_LONGEST_SHORTENED = 8
_HAS_WORD = re.compile(r"\w")
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n")
_BEFORE_FIRST_WORD = " \t\r\n\"'“‘「*#"


def count_sentences(text: str) -> int:
    text = f"\n{text}"
    count = start = 0
    for end in _SENTENCE_END.finditer(text):
        at = end.start()
        if end[0] == "." and _SHORTENED.search(text, max(at - _LONGEST_SHORTENED, 0), at):
            continue
        count += bool(_HAS_WORD.search(text, start, at))
        start = end.end()
    return count + bool(_HAS_WORD.search(text, start))


def parts_between(divider: str, text: str) -> list[str]:
    """The parts, or none if two dividers have nothing between them."""
    parts = [part.strip() for part in text.split(divider)]
    return list(filter(None, parts)) if all(parts[1:-1]) else []


class Words(Instruction, frozen=True, tag="length_constraints:number_words"):
    """A Chinese character counts as a word, as in 字数."""

    relation: Relation
    num_words: Amount

    def check(self, text: str) -> Outcome:
        words = (_ASCII_WORD if text.isascii() else _WORD).findall(text)
        return counted(len(words), self.relation, self.num_words)


class Characters(Instruction, frozen=True, tag="length_constraints:number_characters"):
    """Punctuation counts; white space does not."""

    relation: Relation
    num_characters: Amount

    def check(self, text: str) -> Outcome:
        return counted(sum(map(len, text.split())), self.relation, self.num_characters)


class Sentences(Instruction, frozen=True, tag="length_constraints:number_sentences"):
    relation: Relation
    num_sentences: Amount

    def check(self, text: str) -> Outcome:
        return counted(count_sentences(text), self.relation, self.num_sentences)


class Paragraphs(Instruction, frozen=True, tag="length_constraints:number_paragraphs"):
    num_paragraphs: Count
    divider: str = "***"

    def check(self, text: str) -> Outcome:
        parts = parts_between(self.divider, text) if self.divider.strip() else _paragraphs(text)
        return counted(len(parts), "exactly", self.num_paragraphs)


class FirstWord(Instruction, frozen=True, tag="length_constraints:nth_paragraph_first_word"):
    num_paragraphs: Count
    nth_paragraph: Count
    first_word: Text

    def __post_init__(self) -> None:
        if self.nth_paragraph > self.num_paragraphs:
            raise ValueError("nth_paragraph must not exceed num_paragraphs")

    def check(self, text: str) -> Outcome:
        paragraphs = _paragraphs(text)
        if len(paragraphs) != self.num_paragraphs:
            return Outcome(False, f"{len(paragraphs)} paragraphs")
        opening = paragraphs[self.nth_paragraph - 1].lstrip(_BEFORE_FIRST_WORD)
        starts = next(find_word(self.first_word.strip().lower(), opening.lower()), None) == 0
        return Outcome(starts, opening[:20])


def _paragraphs(text: str) -> list[str]:
    return [part for part in _BLANK_LINE.split(text) if part.strip()]
