"""Numbers and dates, which match by value: "two", "2" and "二" are one answer."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from evalkeel.evaluators.text.short.reply import MAX_MENTIONS, Reply, Span
from evalkeel.reading.dates import Dates, Day, read_date
from evalkeel.reading.numbers import read_number
from evalkeel.reading.quantities import (
    Quantity,
    find_quantities,
    find_worded_quantities,
)

_DATE_REACH = 24
_ASKS_WHEN = re.compile(r"\bwhen\b|\byear\b|何时|什么时候|哪一?年")
_ASKS_DAY = re.compile(r"\bdate\b|\b(?:what|which) day\b|exact|日期|哪一?天|几号|几日")
_ITEM_NUMBER = re.compile(r"^ *\d\d?[.、)] ?[^\d\s]", re.MULTILINE)
# "12 apples" is a quantity; "12 Angry Men" is a title.
_BEYOND_QUANTITY = re.compile(r" [A-Z][a-z]{2}|[^\W\d]{4} [a-z]+ [a-z]|[^\x00-\x7f]{7}")


def find_value(alias: str, reply: Reply) -> tuple[str, Iterator[Span]] | None:
    """The kind of value and the mentions of it, if the alias is a date or a quantity."""
    if not alias.isdecimal() and (day := read_date(alias)):
        # A source's number may cling to the year: "May 4, 19701."
        start = reply.text.find(alias) if day.day and day.year and alias[0].isalpha() else -1
        as_written = [(start, start + len(alias))] if start >= 0 else []
        return "date", chain(as_written, _same_dates(day, reply))
    if _BEYOND_QUANTITY.search(alias) or (quantity := read_number(alias)) is None:
        return None
    # The reader of quantities passes over the years of "1939-1945".
    is_year = alias.isdecimal() and len(alias) == 4
    years = [span for span in reply.mentions(alias) if _in_range(reply, span)] if is_year else []
    return "number", chain(years, _same_quantities(quantity, reply))


def number_mentions(word: str, reply: Reply) -> list[Span]:
    """The mentions, in another spelling, of a number that is one word of a longer reference."""
    quantity = None if word.isdecimal() and word[0] == "0" else read_number(word)
    return list(islice(_same_quantities(quantity, reply), MAX_MENTIONS)) if quantity else []


def _in_range(reply: Reply, span: Span) -> bool:
    start, end = span
    return reply.text[end : end + 1] == "-" or reply.text[max(start - 2, 0) : start - 1].isdigit()


def _same_quantities(wanted: Quantity, reply: Reply) -> Iterator[Span]:
    for find in (find_quantities, find_worded_quantities):
        for start, end, given in ((c.start, c.end, c.value) for c in find(reply.text)):
            if _equal(given, wanted) and not _numbers_an_item(reply.text, start):
                yield start, end


def _equal(given: Quantity, wanted: Quantity) -> bool:
    if given.unit and wanted.unit:
        return given.unit.kind == wanted.unit.kind and given.in_base_units == wanted.in_base_units
    return given.number == wanted.number


def _numbers_an_item(text: str, start: int) -> bool:
    return "\n" in text and _ITEM_NUMBER.match(text, start) is not None


def _same_dates(wanted: Day, reply: Reply) -> Iterator[Span]:
    """A vaguer date will do for "when", unless the reply also gives a wrong one in that year."""
    vaguer, contradicted = [], False
    for span, given in _dates_near(wanted, reply):
        if given.agrees_with(wanted):
            yield span
        elif given.year and wanted.agrees_with(given):
            vaguer.append(span)
        elif given.year == wanted.year:
            contradicted = True
    if not contradicted and _ASKS_WHEN.search(reply.question):
        yield from () if _ASKS_DAY.search(reply.question) else vaguer


def _dates_near(wanted: Day, reply: Reply) -> Iterator[tuple[Span, Day]]:
    """Reading dates is slow, so only the text around the wanted year is read."""
    years = reply.mentions(str(wanted.year)) if wanted.year else []
    windows = [(max(start - _DATE_REACH, 0), end + _DATE_REACH // 2) for start, end in years]
    for start, end in windows or [(0, 16 * _DATE_REACH)]:
        while start and reply.text[start - 1].isdigit():
            start += 1
        if (found := Dates("").read(reply.text[start:end])) and not found.hedged:
            start = max(reply.text.find(found.text, start, end), start)
            yield (start, start + len(found.text)), found.value
