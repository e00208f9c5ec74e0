"""Instructions on which words, letters and language an answer uses."""

import re
from functools import cache
from typing import Annotated, Any

import msgspec

from evalkeel.base.language import is_chinese
from evalkeel.evaluators.rules.constraints.instruction import (
    Amount,
    Instruction,
    Outcome,
    Relation,
    Text,
    counted,
)
from evalkeel.reading.words import has_word

Texts = Annotated[list[Text], msgspec.Meta(min_length=1)]

_CAPITAL_WORD = re.compile(r"(?<![A-Za-z0-9'’-])[0-9]*+[A-Z][A-Z0-9'’-]*+(?![a-z])")
_SAMPLE = 600
_SURE = 0.5


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # Its model is slow to load.

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    identifier.nb_ptc = identifier.nb_ptc.copy("C")  # Choosing leaves it slow to read by row.
    return identifier


def detect_language(text: str) -> tuple[str, float]:
    """The main language's ISO 639-1 code, and the chance that it is right."""
    if is_chinese(sample := text[:_SAMPLE]):
        return "zh", 1.0
    if not any(map(str.isalpha, sample)):
        return "none", 0.0
    code, chance = _identifier().classify(sample)
    return code, chance


def _english_in(one_case: bool, text: str) -> Outcome:
    """A few words are too few to tell, and pass."""
    if not one_case:
        return Outcome(False)
    language, chance = detect_language(text)
    return Outcome(language == "en" or chance < _SURE, language)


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
        if self._code() not in ("zh", "en") and self._code() not in _identifier().labels:
            raise ValueError(f"unknown language '{self.language}'. Give a code such as zh or en")

    def check(self, text: str) -> Outcome:
        found, _ = detect_language(text)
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
