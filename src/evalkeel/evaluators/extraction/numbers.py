"""The number that a reply gives as its answer."""

import re
from functools import cached_property, lru_cache

from evalkeel.evaluators.extraction.equality import ASKS_PERCENT, restates
from evalkeel.evaluators.extraction.mentions import Mention
from evalkeel.evaluators.extraction.numerals import Number, decimal
from evalkeel.evaluators.extraction.prose import Reader
from evalkeel.evaluators.extraction.quantities import (
    MEASURES,
    Quantity,
    find_quantities,
    find_worded_quantities,
)
from evalkeel.evaluators.extraction.units import CURRENCIES, UNITS, Unit
from evalkeel.reading.found import Found
from evalkeel.reading.lexicon import ASKS_WHEN, REMARKS, any_word
from evalkeel.reading.normalising import plain
from evalkeel.reading.statements import stated
from evalkeel.reading.words import LONGEST_SENTENCE

_ASKS_COUNT = re.compile(
    r"how many (?:more |fewer |total )?(?!(?:in|of|is|are|was|were|do|does|did|will)\b)([a-z]+)"
    r"|(?:多少|几)([^\W\d])",
    re.IGNORECASE,
)
_ASKS_IN_UNIT = re.compile(r"\bin ((?:degrees )?\S+?)\)?[?.]?$")
_ASKS_MONEY = re.compile(r"how much|cost|price|多少钱", re.I)
_PLAIN_DECIMAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
_DIGITS = re.compile(r"\d[\d,]*(?:\.\d+)?")
_ITEMISES = re.compile(r": |:(?!\d)|namely|分别是|它们是|包括")
_SUMS_UP = any_word(
    "so|then|total|altogether|makes|making|gives|giving|leaves|leaving|left", "共|合计|剩|所以|得"
)
_CIRCUMSTANCE = re.compile(r"(?:\b(?:at|in|over|for|per|after|since|as of|on) (?:[a-z]+ of )?|在)$")
_NOT_A_UNIT = re.compile(r"[\d\\=+×√π^<>≤≥]|^[a-z]\b")
_BEFORE_REFERENCE = re.compile(
    r"[\s\"'(\[+≈~]*(?:[a-z] ?= ?|about |approximately |大?约为?)?", re.I
)


def extract_number(reply: str, question: str) -> Found[tuple[Quantity, ...]] | None:
    """The answer, then any other forms in which the same sentence gives it."""
    bare = reply.strip()
    if _PLAIN_DECIMAL.fullmatch(bare):
        return Found((Quantity(decimal(bare)),), bare, "whole answer")
    return _NumberReader(question).read(bare)


@lru_cache(maxsize=4096)
def read_number(written: str) -> Quantity | None:
    """The quantity that a reference spells, such as "$1,200", "3.5万" or "12 apples"."""
    if _PLAIN_DECIMAL.fullmatch(written):
        return Quantity(decimal(written))
    found = _sole_quantity(written)
    return None if not found or _NOT_A_UNIT.search(found[1]) else found[0]


def is_bare_quantity(written: str) -> bool:
    """Whether a text is one number, with no more than a known unit or a measure word."""
    found = _sole_quantity(written)
    return found is not None and len(found[1]) <= 2 and not found[1].strip(f"{MEASURES}.。")


def _sole_quantity(written: str) -> tuple[Quantity, str] | None:
    """The one quantity that a text starts with, and what follows it."""
    text = plain(written)
    if inner := stated(text, lambda content: Found(content, content)):
        text = inner.value
    if len(text) > LONGEST_SENTENCE:
        return None
    mentions = find_quantities(text) or find_worded_quantities(text)
    if len(mentions) != 1 or not _BEFORE_REFERENCE.fullmatch(text, 0, mentions[0].start):
        return None
    return mentions[0].value, text[mentions[0].end :]


class _NumberReader(Reader[Quantity]):
    def mentions(self, text: str) -> list[Mention[Quantity]]:
        in_digits = find_quantities(text)
        if len(in_digits) > 1 and self._unit and any(m.value.unit == self._unit for m in in_digits):
            in_digits = [m for m in in_digits if m.value.unit in (None, self._unit)]
        if "=" in text or (in_digits and not text[: in_digits[0].start].strip() and len(text) < 30):
            return in_digits
        new = next((mention for mention in in_digits if not self.is_given(mention.value)), None)
        is_aside = new and (
            REMARKS.search(text, 0, new.start) or ":" in text[: max(new.start - 8, 0)]
        )
        if new and not is_aside and not self._lacks_count(text, in_digits):
            return in_digits
        return sorted(in_digits + find_worded_quantities(text), key=lambda mention: mention.start)

    def _lacks_count(self, sentence: str, mentions: list[Mention[Quantity]]) -> bool:
        """Whether the sentence names what is to be counted, but has no digits for it."""
        named = self.question.is_about_fact and self._counted and self._counted in sentence
        return bool(named) and not any(self.is_asked_for(sentence, m) for m in mentions)

    @cached_property
    def _counted(self) -> str:
        """The "leg" of "How many legs?", or the 条 of 几条腿."""
        counted = _ASKS_COUNT.search(self.question.asking)
        return (counted[1] or counted[2]).lower().removesuffix("s").strip("钱") if counted else ""

    @cached_property
    def _unit(self) -> Unit | None:
        """That of a question that ends with "in miles?"."""
        asked = _ASKS_IN_UNIT.search(self.question.text[-40:])
        return UNITS.get(asked[1]) if asked else None

    def restates(self, one: Quantity, other: Quantity) -> bool:
        return restates(one, other)

    def is_given(self, value: Quantity) -> bool:
        return value.number in self._given

    @cached_property
    def _given(self) -> set[Number]:
        return set(map(decimal, _DIGITS.findall(self.question.text)))

    def likeliest(self, sentence: str, mentions: list[Mention[Quantity]]) -> Mention[Quantity]:
        """One of the kind that was asked for. What follows a colon only itemises."""
        if "=" not in sentence and (items := _ITEMISES.search(sentence, mentions[0].end)):
            mentions = [mention for mention in mentions if mention.end <= items.start()]
        results_from = sentence.rfind("=", 0, mentions[-1].start)
        mentions = [mention for mention in mentions if mention.start > results_from]
        mentions = [m for m in mentions if self.is_asked_for(sentence, m)] or mentions
        if _SUMS_UP.search(sentence, mentions[0].end):
            return mentions[-1]
        if mentions[0].start == 0 and sentence.startswith(",", mentions[0].end):
            return mentions[0]
        main = [m for m in mentions if not _CIRCUMSTANCE.search(sentence, m.start - 20, m.start)]
        return self.nearest_to_question(sentence, main or mentions)[-1]

    def may_hold_what_is_asked(self, sentence: str) -> bool:
        return self._asks_for_measure or bool(self._counted and self._counted in sentence.lower())

    @cached_property
    def _asks_for_measure(self) -> bool:
        asking = self.question.asking
        return any(asks.search(asking) for asks in (ASKS_PERCENT, _ASKS_MONEY, ASKS_WHEN))

    def is_asked_for(self, sentence: str, mention: Mention[Quantity]) -> bool:
        number, unit = mention.value.number, mention.value.unit
        if ASKS_PERCENT.search(self.question.asking):
            return mention.value.is_percentage
        if name := self._counted:
            return name in sentence[mention.start : mention.end + len(name) + 1].lower()
        if _ASKS_MONEY.search(self.question.asking):
            return unit is not None and unit.kind in CURRENCIES
        return bool(ASKS_WHEN.search(self.question.asking)) and 100 <= number <= 2999
