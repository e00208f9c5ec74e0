"""Instructions on which words, letters and language an answer uses."""

import re
from typing import Annotated

import msgspec
import pycld2

from evalkeel.base.language import is_chinese
from evalkeel.evaluators.constraints.instruction import (
    Amount,
    Instruction,
    Outcome,
    Relation,
    Text,
    counted,
)
from evalkeel.evaluators.text.words import has_word

Texts = Annotated[list[Text], msgspec.Meta(min_length=1)]

_CAPITAL_WORD = re.compile(r"(?<![A-Za-z0-9'’-])[0-9]*+[A-Z][A-Z0-9'’-]*+(?![a-z])")
_SAMPLE = 4000
# The detector refuses control characters and non-characters.
_UNREADABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe-\U0010ffff]")
_UNKNOWN = "un"
_ISO_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh"}
_LANGUAGES = {_ISO_CODES.get(code, code) for _, code in pycld2.LANGUAGES}


def detect_language(text: str, guess: bool) -> str:
    """The main language's ISO 639-1 code. Unless told to `guess`, a few words are unknown."""
    if is_chinese(sample := text[:_SAMPLE]):
        return "zh"
    ranking = pycld2.detect(_UNREADABLE.sub(" ", sample), isPlainText=True, bestEffort=guess)[2]
    code: str = ranking[0][1]
    return _ISO_CODES.get(code, code)


def _english_in(one_case: bool, text: str) -> Outcome:
    if not one_case:
        return Outcome(False)
    language = detect_language(text, guess=False)
    return Outcome(language in ("en", _UNKNOWN), language)


class Keywords(Instruction, frozen=True, tag="keywords:existence"):
    keywords: Texts

    def check(self, text: str) -> Outcome:
        text = text.lower()
        missing = ", ".join(word for word in self.keywords if word.lower() not in text)
        return Outcome(not missing, f"missing: {missing}" if missing else None)


class KeywordFrequency(Instruction, frozen=True, tag="keywords:frequency"):
    keyword: Text
    relation: Relation
    frequency: Amount

    def check(self, text: str) -> Outcome:
        count = text.lower().count(self.keyword.strip().lower())
        return counted(count, self.relation, self.frequency)


class ForbiddenWords(Instruction, frozen=True, tag="keywords:forbidden_words"):
    forbidden_words: Texts

    def check(self, text: str) -> Outcome:
        text = text.lower()
        used = ", ".join(word for word in self.forbidden_words if has_word(word.lower(), text))
        return Outcome(not used, used or None)


class LetterFrequency(Instruction, frozen=True, tag="keywords:letter_frequency"):
    letter: Text
    let_relation: Relation
    let_frequency: Amount

    def check(self, text: str) -> Outcome:
        count = text.lower().count(self.letter.strip().lower())
        return counted(count, self.let_relation, self.let_frequency)


class Language(Instruction, frozen=True, tag="language:response_language"):
    language: str

    def __post_init__(self) -> None:
        if self._code() not in _LANGUAGES:
            raise ValueError(f"unknown language '{self.language}'. Give a code such as zh or en")

    def check(self, text: str) -> Outcome:
        found = detect_language(text, guess=True)
        return Outcome(found == self._code(), found)

    def _code(self) -> str:
        return self.language.lower().replace("_", "-").partition("-")[0]


class CapitalWords(Instruction, frozen=True, tag="change_case:capital_word_frequency"):
    capital_relation: Relation
    capital_frequency: Amount

    def check(self, text: str) -> Outcome:
        count = len(_CAPITAL_WORD.findall(text))
        return counted(count, self.capital_relation, self.capital_frequency)


class AllCapitals(Instruction, frozen=True, tag="change_case:english_capital"):
    def check(self, text: str) -> Outcome:
        return _english_in(text.isupper(), text)


class AllLowercase(Instruction, frozen=True, tag="change_case:english_lowercase"):
    def check(self, text: str) -> Outcome:
        return _english_in(text.islower(), text)


class NoComma(Instruction, frozen=True, tag="punctuation:no_comma"):
    """The 顿号 (、) is another mark, and is allowed."""

    def check(self, text: str) -> Outcome:
        return counted(sum(map(text.count, ",，،")), "exactly", 0)
