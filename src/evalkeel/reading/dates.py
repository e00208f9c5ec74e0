"""The date that a reply gives as its answer."""

import re
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

from evalkeel.reading.candidates import Candidate, Role
from evalkeel.reading.found import Outcome
from evalkeel.reading.lexicon import ORDINALS
from evalkeel.reading.normalising import plain
from evalkeel.reading.numerals import chinese_value
from evalkeel.reading.pipeline import Kind


class Day(NamedTuple):
    """A date, whose parts may be missing."""

    year: int | None
    month: int | None
    day: int | None

    def agrees_with(self, wanted: "Day") -> bool:
        """Whether it has each part that `wanted` has."""
        return all(part in (None, own) for own, part in zip(self, wanted, strict=True))


_MONTH_NAMES = "january february march april may june july august september october november"
_MONTH_NAMES += " december"
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_DAYS = ORDINALS | {f"twenty-{name}": 20 + n for name, n in ORDINALS.items() if n < 10}
_DAYS |= {"thirtieth": 30, "thirty-first": 31}

_YEAR = r"(?P<year>\d{4})(?!\d)"
_MONTH = rf"\b(?P<month>{_MONTH_NAMES.replace(' ', '|')}|{'|'.join(_MONTHS)}|sept)\b\.?"
_DAY = rf"(?P<day>\d{{1,2}}(?!\d)|\b(?:{'|'.join(_DAYS)})\b)(?:st|nd|rd|th)?"
_HAN_YEAR = r"(?P<year>\d{3,4}|[〇零○一二三四五六七八九]{4}) ?年 ?"
_HAN_MONTH = r"(?P<month>\d{1,2}|十[一二]?|[一二三四五六七八九]) ?月份? ?"
_HAN_DAY = r"(?P<day>\d{1,2}(?!\d)|[一二三四五六七八九十]{1,3}(?= ?[日号]))(?: ?[日号])?"
_HAS_YEAR = re.compile(r"\d\d\d\d")
_HAS_HAN_PART = re.compile("[年月]")
_HAS_MONTH = re.compile("|".join(f"{name.title()}|{name.upper()}|{name}" for name in _MONTHS))
# Each form comes with a quick sign of it. Where forms overlap, the earlier one is taken.
_FORMS = [
    (sign, re.compile(rf"(?<!\d){pattern}", re.IGNORECASE))
    for sign, pattern in (
        (_HAS_YEAR, rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)"),
        (_HAS_YEAR, rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}"),
        (_HAS_HAN_PART, rf"(?:{_HAN_YEAR})?{_HAN_MONTH}(?:{_HAN_DAY})?"),
        (_HAS_MONTH, rf"{_DAY}(?: day)?(?: of |[- ]){_MONTH}(?:(?:,? |-| of | in ){_YEAR})"),
        (_HAS_MONTH, rf"{_MONTH} (?:the )?{_DAY}(?:(?:, ?| | of |,? in ){_YEAR})?"),
        (_HAS_MONTH, rf"{_DAY}(?: of | ){_MONTH}"),
        (_HAS_MONTH, rf"{_MONTH}(?:,| of)? {_YEAR}"),
        (_HAS_YEAR, r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)"),
        (_HAS_YEAR, rf"{_YEAR}[-/](?P<month>\d\d?)(?![-/\d])"),
        (_HAS_HAN_PART, _HAN_YEAR),
        (_HAS_YEAR, r"(?<![-/.$])(?P<year>1\d{3}|20\d\d)(?![-/.]?\d|s\b)"),
    )
]
_HAN_DIGITS = str.maketrans("〇零○一二三四五六七八九", "000123456789")
# "3 or 4 May" and "5月3日或4日" offer two days, of which only one has the form of a date.
_OTHER_DAY_BEFORE = re.compile(r"\b\d\d?(?:st|nd|rd|th)? ?(?:or|to|-) ?$")
_OTHER_DAY_AFTER = re.compile(
    r" ?(?:or|或者?|至|到|-) ?(\d\d?)(?:st|nd|rd|th|[日号])?(?![\d月:/-])"
)
_BOUND = re.compile(r"\b(?:before|after|prior to) $|(?:早于|晚于)$", re.IGNORECASE)
_AROUND_REFERENCE = re.compile(
    r"[\W_]|公元|(?:星期|周).|\b[a-z]{3,6}day\b|\bthe\b|T?\d\d:\d\d[\d:.+Z-]*", re.IGNORECASE
)
_LEAP_YEAR = 2000


@lru_cache(maxsize=4096)
def read_date(written: str, day_first: bool = False) -> Day | None:
    """The date that a reference spells. A weekday or a time of day may go with it."""
    text = plain(written[:100])
    if len(dates := find_dates(text, day_first)) != 1:
        return None
    rest = f"{text[: dates[0].start]} {text[dates[0].end :]}"
    return None if _AROUND_REFERENCE.sub("", rest) else dates[0].value


def find_dates(text: str, day_first: bool) -> list[Candidate[Day]]:
    candidates = []
    signs = {sign: sign.search(text) for sign in (_HAS_YEAR, _HAS_HAN_PART, _HAS_MONTH)}
    for sign, form in _FORMS:
        for found in form.finditer(text) if signs[sign] else ():
            if day := _day(found.groupdict(), day_first):
                candidates.append(
                    Candidate(found.start(), found.start() + len(found[0].strip()), day)
                )
            text = text[: found.start()] + "_" * len(found[0]) + text[found.end() :]
            signs[sign] = sign.search(text)
    return sorted(candidates, key=lambda found: found.start)


def _day(parts: dict[str, str | None], day_first: bool) -> Day | None:
    year, month, day, first, second = (
        _number(parts.get(name)) for name in ("year", "month", "day", "first", "second")
    )
    if first is not None and second is not None:
        swapped = first > 12 or (second <= 12 and (day_first or parts["mark"] == "."))
        month, day = (second, first) if swapped else (first, second)
    try:
        date(year or _LEAP_YEAR, 1 if month is None else month, 1 if day is None else day)
    except ValueError:
        return None
    return Day(year, month, day)


def _number(written: str | None) -> int | None:
    if written is None:
        return None
    if (digits := written.translate(_HAN_DIGITS)).isdecimal():
        return int(digits)
    if written.lower() in _DAYS:
        return _DAYS[written.lower()]
    return _MONTHS[written[:3].lower()] if written.isascii() else int(chinese_value(written) or 0)


class Dates(Kind[Day]):
    def __init__(self, question: str, day_first: bool = False) -> None:
        super().__init__(question)
        self._day_first = day_first

    def find(self, sentence: str) -> list[Candidate[Day]]:
        dates = find_dates(sentence, self._day_first)
        # A day without a year takes the sentence's only one, or else the question's.
        years = {c.value.year for c in dates} - {None} or {c.value.year for c in self._given}
        candidates = []
        for found in dates:
            start, day = found.start, found.value
            if day.year is None and len(years) == 1:
                found.value = day = day._replace(year=next(iter(years)))
            if _BOUND.search(sentence, max(start - 10, 0), start):
                found.role = Role.NEGATED
            if day.day and (other := _OTHER_DAY_BEFORE.search(sentence, max(start - 10, 0), start)):
                candidates.append(Candidate(other.start(), other.start() + 1, day._replace(day=0)))
            candidates.append(found)
            if day.day and (other := _OTHER_DAY_AFTER.match(sentence, found.end)):
                candidates.append(Candidate(other.start(1), other.end(), day._replace(day=0)))
        return candidates

    def same(self, one: Day, other: Day) -> bool:
        return one.agrees_with(other) or other.agrees_with(one)

    def is_given(self, value: Day) -> bool:
        return any(given.value.agrees_with(value) for given in self._given)

    def fit(self, sentence: str, candidate: Candidate[Day]) -> int:
        return int(candidate.value.day is not None)

    def check(self, day: Day, written: str, wanted: Day) -> Outcome:
        if day.agrees_with(wanted):
            return True, ""
        if wanted.agrees_with(day):
            return False, "the answer gives only a part of the date"
        is_swapped = day._replace(month=day.day, day=day.month).agrees_with(wanted)
        in_digits = (
            written.isascii() and not _HAS_MONTH.search(written) and not _HAS_YEAR.match(written)
        )
        return False, "day and month may be the other way round" * (is_swapped and in_digits)

    @cached_property
    def _given(self) -> list[Candidate[Day]]:
        return find_dates(self.question.text, self._day_first)
