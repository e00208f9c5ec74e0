"""When two quantities are the same answer."""

import re
from fractions import Fraction
from typing import NamedTuple

from evalkeel.evaluators.extraction.numerals import SCALE_WORDS, Number, myriad_size
from evalkeel.evaluators.extraction.quantities import (
    Quantity,
)
from evalkeel.reading.normalising import standardize as fold

ASKS_PERCENT = re.compile(r"percent|百分", re.I)
_ASKS_SHARE = re.compile(
    r"probabilit|chance|likel|fraction|proportion|\b(?:share|ratio|rate)\b|率|比例|比值|占|几分之",
    re.I,
)
_ASKS_IN_SCALE = re.compile(
    rf"(?:how many|in) ({'|'.join(SCALE_WORDS)})|(?:多少|几|单位[:为是]?)([十百千]?[万亿])", re.I
)
# A spreadsheet writes 0.1 + 0.2 as 0.30000000000000004.
_FLOAT_ERROR = Fraction(1, 10**14)
_DIGITS_FOR_A_FRACTION = 3


class Comparison(NamedTuple):
    """The options of `numeric`, applied to one question."""

    question: str
    written: str
    """The answer's quantity, as the reply has it."""
    tolerance: float
    relative_tolerance: float
    percent_as_fraction: bool | None

    def matches(self, answer: Quantity, reference: Quantity) -> bool:
        readings = [answer.number] if answer == reference else self._readings(answer, reference)
        return any(self._close(number, reference.number) for number in readings)

    def _readings(self, answer: Quantity, reference: Quantity) -> list[Number]:
        """What the answer may mean in the reference's unit."""
        if answer.unit and reference.unit:
            same_kind = answer.unit.kind == reference.unit.kind
            if not same_kind or (answer.unit != reference.unit and self._is_echo()):
                return []
            return [answer.in_base_units / reference.unit.size]
        if answer.is_percentage or reference.is_percentage:
            return self._as_shares(answer, reference)
        if reference.number and Fraction(answer.number, reference.number) >= 50:
            return [answer.number, Fraction(answer.number, _asked_scale(self.question))]
        return [answer.number]

    def _is_echo(self) -> bool:
        """To "2 hours is how many minutes?", "2 hours" is no answer, though it converts to one."""
        said, question = ("".join(fold(text).split()) for text in (self.written, self.question))
        return bool(re.search(rf"(?<![\d.十]){re.escape(said)}", question))

    def _as_shares(self, answer: Quantity, reference: Quantity) -> list[Number]:
        """One side is a percentage, and the other a bare number."""
        in_percent = bool(ASKS_PERCENT.search(self.question))
        converts = self.percent_as_fraction
        if converts is None:
            converts = (
                answer.is_percentage if in_percent else bool(_ASKS_SHARE.search(self.question))
            )
        if not converts:
            return [answer.number]
        if reference.unit:
            return [answer.number, answer.number / reference.unit.size]
        # A share of 0.25 is 25%, so it cannot be 0.25% as well.
        is_fraction = -1 < reference.number < 1 and not in_percent
        return [answer.in_base_units] if is_fraction else [answer.in_base_units, answer.number]

    def _close(self, number: Number, wanted: Number) -> bool:
        if number == wanted:
            return True
        difference = abs(Fraction(number - wanted))
        if self.tolerance and difference <= Fraction(str(self.tolerance)):
            return True
        share = self.relative_tolerance
        if share and difference <= abs(wanted * Fraction(str(share))):
            return True
        return difference.denominator > 1 and (
            difference <= abs(wanted * _FLOAT_ERROR)
            or _is_rounded_fraction(number, wanted, _DIGITS_FOR_A_FRACTION)
        )


def restates(one: Quantity, other: Quantity) -> bool:
    """Whether a reply's two values are one answer, which it may round more freely."""
    if one.unit and other.unit and one.unit != other.unit:
        converted = one.in_base_units / other.unit.size
        same = converted == other.number or _rounds_to(converted, other.number, 2)
        return same and one.unit.kind == other.unit.kind
    if one.is_percentage or other.is_percentage:
        first, second = one.in_base_units, other.in_base_units
    else:
        first, second = one.number, other.number
    return first == second or _is_rounded_fraction(first, second, 2)


def _asked_scale(question: str) -> int:
    """10,000 where the question asks 多少万: its reference is then likely to count in those."""
    if not (asked := _ASKS_IN_SCALE.search(question)):
        return 1
    return SCALE_WORDS[asked[1].lower()] if asked[1] else myriad_size(asked[2])


def _is_rounded_fraction(one: Number, other: Number, least_digits: int) -> bool:
    """Whether one has no last decimal place, as 1/3 has not, and the other is it rounded."""
    exact, rounded = (one, other) if _decimal_places(one) is None else (other, one)
    is_endless = _decimal_places(exact) is None
    return is_endless and rounded.denominator > 1 and _rounds_to(exact, rounded, least_digits)


def _rounds_to(exact: Number, rounded: Number, least_digits: int) -> bool:
    if (places := _decimal_places(rounded)) is None:
        return False
    precise = abs(rounded) * 10**places >= 10 ** (least_digits - 1)
    return bool(precise and round(Fraction(exact), places) == rounded)


def _decimal_places(number: Number) -> int | None:
    return next((n for n in range(20) if 10**n % number.denominator == 0), None)
