"""The number that a reply gives as its answer."""

import re
from fractions import Fraction
from functools import cached_property, lru_cache

from evalkeel.evaluators.extraction.cleaning import plain
from evalkeel.evaluators.extraction.found import Found
from evalkeel.evaluators.extraction.mentions import Mention
from evalkeel.evaluators.extraction.numerals import SCALE_WORDS, Number, decimal, myriad_size
from evalkeel.evaluators.extraction.prose import Reader
from evalkeel.evaluators.extraction.quantities import (
    MEASURES,
    Quantity,
    find_quantities,
    find_worded_quantities,
)
from evalkeel.evaluators.extraction.sentences import ASKS_WHEN, LONGEST_SENTENCE, REMARKS, any_word
from evalkeel.evaluators.extraction.statements import stated
from evalkeel.evaluators.extraction.units import CURRENCIES

_ASKS_COUNT = re.compile(
    r"how many (?:more |fewer |total )?(?!(?:in|of|is|are|was|were|do|does|did|will)\b)([a-z]+)"
    r"|(?:多少|几)([^\W\d])",
    re.IGNORECASE,
)
_ASKS_MONEY = re.compile(r"how much|cost|price|多少钱", re.I)
_ASKS_PERCENT = re.compile(r"percent|百分", re.I)
_ASKS_IN_SCALE = re.compile(
    rf"(?:how many|in) ({'|'.join(SCALE_WORDS)})|(?:多少|几|单位[:为是]?)([十百千]?[万亿])", re.I
)
_PLAIN_DECIMAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
_DIGITS = re.compile(r"\d[\d,]*(?:\.\d+)?")
_ITEMISES = re.compile(r": |:(?!\d)|namely|分别是|它们是|包括")
_SUMS_UP = any_word(
    "so|then|total|altogether|makes|making|gives|giving|leaves|leaving|left", "共|合计|剩|所以|得"
)
_CIRCUMSTANCE = re.compile(r"(?:\b(?:at|in|over|for|per|after|since|as of|on) |在)$")
_NOT_A_UNIT = re.compile(r"[\d\\=+×√π^<>≤≥]|^[a-z]\b")
_BEFORE_REFERENCE = re.compile(
    r"[\s\"'(\[+≈~]*(?:[a-z] ?= ?|about |approximately |大?约为?)?", re.I
)


def extract_number(reply: str, question: str) -> Found[tuple[Quantity, ...]] | None:
    """The answer, then any other forms in which the same sentence gives it."""
    bare = reply.strip()
    if bare.isdecimal() and len(bare) < LONGEST_SENTENCE:
        return Found((Quantity(int(bare)),), bare, "whole answer")
    if _PLAIN_DECIMAL.fullmatch(bare):
        return Found((Quantity(decimal(bare)),), bare, "whole answer")
    return _NumberReader(question).read(bare)


@lru_cache(maxsize=4096)
def read_number(written: str) -> Quantity | None:
    """The quantity that a reference spells, such as "$1,200", "3.5万" or "12 apples"."""
    if written.isdecimal() and len(written) < LONGEST_SENTENCE:
        return Quantity(int(written))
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


def asked_scale(question: str) -> int:
    """10,000 where the question asks 多少万: its reference is then likely to count in those."""
    if not (asked := _ASKS_IN_SCALE.search(question)):
        return 1
    return SCALE_WORDS[asked[1].lower()] if asked[1] else myriad_size(asked[2])


def rounds_to(exact: Number, rounded: Number, least_digits: int) -> bool:
    """Whether `rounded` is a fraction that has no last decimal place, such as 1/3, rounded."""
    is_endless = _decimal_places(exact) is None
    return is_endless and rounded.denominator > 1 and _rounded(exact, rounded, least_digits)


def _rounded(exact: Number, rounded: Number, least_digits: int) -> bool:
    if (places := _decimal_places(rounded)) is None:
        return False
    precise = abs(rounded) * 10**places >= 10 ** (least_digits - 1)
    return bool(precise and round(Fraction(exact), places) == rounded)


def _decimal_places(number: Number) -> int | None:
    return next((n for n in range(20) if 10**n % number.denominator == 0), None)


class _NumberReader(Reader[Quantity]):
    def mentions(self, text: str) -> list[Mention[Quantity]]:
        in_digits = find_quantities(text)
        if "=" in text or (in_digits and not text[: in_digits[0].start].strip() and len(text) < 30):
            return in_digits
        new = next((mention for mention in in_digits if not self.is_given(mention.value)), None)
        is_aside = new and (
            REMARKS.search(text, 0, new.start) or ":" in text[: max(new.start - 8, 0)]
        )
        if new and not is_aside:
            return in_digits
        return sorted(in_digits + find_worded_quantities(text), key=lambda mention: mention.start)

    def restates(self, one: Quantity, other: Quantity) -> bool:
        if one.unit and other.unit and one.unit.kind != other.unit.kind:
            return False
        if one.unit and other.unit and one.unit != other.unit:
            converted = one.in_base_units / other.unit.size
            return converted == other.number or _rounded(converted, other.number, 2)
        if not (one.unit and other.unit) and not (one.is_percentage or other.is_percentage):
            first, second = one.number, other.number
        else:
            first, second = one.in_base_units, other.in_base_units
        return first == second or rounds_to(first, second, 2) or rounds_to(second, first, 2)

    def is_given(self, value: Quantity) -> bool:
        return value.number in self._given

    @cached_property
    def _given(self) -> set[Number]:
        return set(map(decimal, _DIGITS.findall(self.question)))

    def likeliest(self, sentence: str, mentions: list[Mention[Quantity]]) -> Mention[Quantity]:
        """One of the kind that was asked for. What follows a colon only itemises."""
        if "=" not in sentence and (items := _ITEMISES.search(sentence, mentions[0].end)):
            mentions = [mention for mention in mentions if mention.end <= items.start()]
        results_from = sentence.rfind("=", 0, mentions[-1].start)
        mentions = [mention for mention in mentions if mention.start > results_from]
        mentions = [m for m in mentions if self._is_asked_for(sentence, m)] or mentions
        if _SUMS_UP.search(sentence, mentions[0].end):
            return mentions[-1]
        main = [m for m in mentions if not _CIRCUMSTANCE.search(sentence, m.start - 8, m.start)]
        return self.nearest_to_question(sentence, main or mentions)[-1]

    def _is_asked_for(self, sentence: str, mention: Mention[Quantity]) -> bool:
        number, unit = mention.value.number, mention.value.unit
        if _ASKS_PERCENT.search(self.asked):
            return mention.value.is_percentage
        if (counted := _ASKS_COUNT.search(self.asked)) and counted[2] != "钱":
            name = (counted[1] or counted[2]).lower().removesuffix("s")
            return name in sentence[mention.start : mention.end + len(name) + 1].lower()
        if _ASKS_MONEY.search(self.asked):
            return unit is not None and unit.kind in CURRENCIES
        return bool(ASKS_WHEN.search(self.asked)) and 100 <= number <= 2999
