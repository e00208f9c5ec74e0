"""Keys that can be read in two ways. The rest of their column decides, or they are refused."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from string import ascii_uppercase
from typing import Any

from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample

_DATE = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4})")
_PLAIN_DATE = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?\.\d\d?\.\d{4}")
_SERIAL = re.compile(r"[1-6]\d{4}(\.0)?")
_SERIAL_START = date(1899, 12, 30)
_ASKS_DATE = re.compile(
    r"\b(what|which) (is the |was the )?(date|day)\b|\bwhen (is|was|were|did|does|will)\b"
    r"|哪一?[天日]|什么时候|何时|日期是|几月几",
    re.IGNORECASE,
)
_ASKS_AMOUNT = re.compile(
    r"\bhow (many|much)\b|\b(number|code|total)\b|多少[^号]|\d ?[+*×^=]|\d [-x/] \d", re.IGNORECASE
)
_ASKS_SEVERAL = re.compile(
    r"all that apply|select (all|two|three)|choose (all|two|three)|which (\w+ ){0,4}are\b"
    r"|多选|多项|不定项|哪些|哪几",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"([-−+]?[$€£¥]? ?)(\d[\d., \xa0\u202f]{0,30}\d)( ?[^\d\s,.][^\d,]{0,11})?")
_SPACES = re.compile(r"\s")
_POSITION = re.compile(r"\d{1,2}(\.0)?")
# What a number's marks show. The first that fits is taken.
_MARKS = {
    "grouped": re.compile(r"[1-9]\d{0,2},\d{3}"),
    "dotted": re.compile(r"[1-9]\d{0,2}\.\d{3}"),
    "comma": re.compile(r"0,\d\d+|\d+,0\d+|[1-9]\d{0,2}([. \xa0\u202f]\d{3})+,\d+"),
    "dots": re.compile(r"[1-9]\d{0,2}(\.\d{3}){2,}"),
    "pair": re.compile(r"\d+,\d+"),
    "point": re.compile(r"[\d,]+\.\d+|\d+(,\d+){2,}"),
}
_CHANCE_SERIALS = 3
_CHANCE_ROWS = 5
"""With this many rows, it is no chance that every number could be a position."""


def words_in(config: Any) -> Iterator[str]:
    """The methods and option names in a choice of evaluators."""
    if isinstance(config, Mapping):
        for name, value in config.items():
            yield name
            if name == "method" or isinstance(value, Mapping) or name == "evaluators":
                yield from words_in(value)
    elif isinstance(config, list | tuple):
        for part in config:
            yield from words_in(part)
    elif config is not None:
        yield config if isinstance(config, str) else type(config).__name__


@dataclass
class KeyColumn:
    """Is shown every case, and then settles those whose key it could not read alone."""

    evaluators: list[Any]
    """Those of the suite and the settings. An option such as `day_first` leaves no doubt."""
    separator: str | None = None
    """Of a table's cells; empty for a workbook, and None for what is no table."""
    own_name: bool = True
    """Whether the column is called `reference`, whose rules a writer can be taken to know."""
    notes: dict[str, None] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)
    _numbered: int = 0
    _serials: int = 0

    @property
    def is_doubtful(self) -> bool:
        seen = self._seen
        return bool(
            seen & {"position", "letters", "date", "comma", "pair", "asked serial"}
            or (self.separator == ";" and "grouped" in seen)
            or self._is_of_dates
        )

    @property
    def _is_of_dates(self) -> bool:
        """Whether the keys that could be serial numbers stand among dates, or fill a table."""
        if not self._serials or "other" in self._seen:
            return False
        fills_table = self.separator is not None and self._serials >= _CHANCE_SERIALS
        return fills_table or bool(self._seen & {"date", "plain date", "asked serial"})

    def see(self, case: EvalSample) -> None:
        key = case.reference
        if case.choices:
            self._see_choice(case)
        elif type(key) is list and _are_letters(case):
            self._see_letters(case)
        elif key is not None:
            self._see_value(case, str(key))

    def _see_choice(self, case: EvalSample) -> None:
        if _are_letters(case):
            self._see_letters(case)
        elif (number := _position(case)) is None:
            self._seen.add("worded")
        else:
            self._numbered += 1
            self._seen.add("position")
            if str(number) not in case.choices:
                self._seen.add("no text")
            for first in (0, 1):
                if not 0 <= number - first < len(case.choices):
                    self._seen.add(f"not from {first}")
                elif case.choices[number - first] != str(number):
                    self._seen.add(f"differs from {first}")

    def _see_letters(self, case: EvalSample) -> None:
        self._seen.add("letters")
        if _ASKS_SEVERAL.search(case.question):
            self._seen.add("several")

    def _see_value(self, case: EvalSample, key: str) -> None:
        seen = self._seen
        if len(key) < 5 and key.isdecimal():
            seen.add("other")
        elif _SERIAL.fullmatch(key):
            self._serials += 1
            if _ASKS_AMOUNT.search(case.question):
                seen.add("other")
            elif _ASKS_DATE.search(case.question):
                seen.add("asked serial")
        elif found := _DATE.fullmatch(key):
            seen.add("date")
            if max(first := int(found[1]), int(found[3])) > 12:
                seen.add("day first" if first > 12 else "month first")
        elif _PLAIN_DATE.fullmatch(key):
            seen.add("plain date")
        else:
            seen.add("other")
            if amount := _AMOUNT.fullmatch(key):
                seen.add(_marks(amount[2]))

    def settle(self, case: EvalSample) -> EvalSample:
        """The case with its key read as the column shows, or an `InputError` with the remedy."""
        key = str(case.reference)
        if _are_letters(case):
            return self._settle_letters(case) if self._is_read_by(case, "choice") else case
        if case.choices:
            number = _position(case)
            if number is not None and self._is_read_by(case, "choice", unless="count_from"):
                return self._settle_position(case, number)
        elif _SERIAL.fullmatch(key):
            if (self._is_of_dates or _asks_date(case)) and self._is_read_by(case, "date"):
                day = _SERIAL_START + timedelta(days=int(key[:5]))
                raise InputError(
                    f"the key {key} looks like a spreadsheet's number for the date {day}. Format "
                    "the column as dates and save it again; if it is a number, name the "
                    "evaluator numeric."
                )
        elif found := _DATE.fullmatch(key):
            if self._is_read_by(case, "date", unless="day_first"):
                return self._settle_date(case, int(found[1]), int(found[3]), found[4])
        elif (amount := _AMOUNT.fullmatch(key)) and self._is_read_by(case, "numeric", "math"):
            return self._settle_amount(case, amount)
        return case

    def _words(self, case: EvalSample) -> set[str]:
        return set(words_in([*self.evaluators, case.evaluator_config, *case.metrics.values()]))

    def _is_read_by(self, case: EvalSample, *methods: str, unless: str = "") -> bool:
        """Whether one of these may score the case. Others, such as `exact`, take a key as text."""
        words = self._words(case)
        if unless in words:
            return False
        if not words.isdisjoint(("auto", *methods)):
            return True
        configs = (*self.evaluators, case.evaluator_config)
        return all(c is None or (isinstance(c, Mapping) and "method" not in c) for c in configs)

    def _settle_letters(self, case: EvalSample) -> EvalSample:
        if self.own_name and "several" not in self._seen:
            return case
        self.notes["a list of letters as the key is read as: select all of them."] = None
        letters = case.reference
        is_set = case.choices and letters == sorted(set(letters))
        return replace(case, reference=("" if is_set else ",").join(letters))

    def _settle_position(self, case: EvalSample, number: int) -> EvalSample:
        seen = self._seen
        starts = [first for first in (0, 1) if f"not from {first}" not in seen]
        if "no text" not in seen:
            is_text = "worded" in seen or (self.own_name and self._numbered < _CHANCE_ROWS)
            if is_text or not any(f"differs from {first}" in seen for first in starts):
                return case
        elif not starts or "worded" in seen:
            return case  # the evaluator names the keys that are no option
        elif len(starts) == 1:
            self.notes[f"numbers as keys are read as positions, counted from {starts[0]}."] = None
            return replace(case, reference=ascii_uppercase[number - starts[0]])
        raise InputError(
            "the keys are numbers, and do not show which option each means. If they are "
            "positions, say where they start with --evaluator '{\"count_from\": 0}' or 1; "
            "otherwise write each as its option's letter."
        )

    def _settle_date(self, case: EvalSample, first: int, second: int, year: str) -> EvalSample:
        orders = self._seen & {"day first", "month first"}
        if first == second or max(first, second) > 12 or orders == {"month first"}:
            return case
        if orders != {"day first"}:
            raise InputError(
                "its key is a date, and the column does not show whether the day or the month "
                "comes first. Write it like 2024-05-03, or add "
                "--evaluator '{\"day_first\": true}' or false."
            )
        self.notes["dates as keys are read with the day first, as some of them show."] = None
        if self._words(case) <= {"method", "auto", "date"} and not case.metrics:
            # As an option it holds for the answer too, which may be written as the key is.
            return replace(case, evaluator_config=case.evaluator_config | {"day_first": True})
        return replace(case, reference=f"{year}-{second:02}-{first:02}")

    def _settle_amount(self, case: EvalSample, amount: re.Match[str]) -> EvalSample:
        marks, seen, semicolons = _marks(amount[2]), self._seen, self.separator == ";"
        commas = "comma" in seen or (semicolons and bool(seen & {"pair", "dots"}))
        points = "point" in seen
        if marks in ("", "point") or not isinstance(case.reference, str):
            return case
        if points and self.separator is None:  # among JSON's decimals, `0,10` lists two roots
            return case
        if not (marks == "comma" or (marks == "pair" and semicolons) or (commas and not points)):
            # Outside a table, `1,250` is a thousand and `2,3` a list.
            unshown = not points and (marks == "pair" or (marks == "grouped" and semicolons))
            if self.separator is None or not (commas or unshown):
                return case
            raise InputError(
                "the column does not show whether the mark in its key is a decimal one. Write "
                "numbers like 1250 or 1.25, and put a space after the commas of a list."
            )
        self.notes["numbers as keys are read with a decimal comma, as some of them show."] = None
        number = _SPACES.sub("", amount[2]).replace(".", "").replace(",", ".")
        return replace(case, reference=f"{amount[1]}{number}{amount[3] or ''}")


def _marks(number: str) -> str:
    return next((name for name, shape in _MARKS.items() if shape.fullmatch(number)), "")


def _position(case: EvalSample) -> int | None:
    key = str(case.reference)
    return int(float(key)) if _POSITION.fullmatch(key) else None


def _asks_date(case: EvalSample) -> bool:
    return bool(_ASKS_DATE.search(case.question)) and not _ASKS_AMOUNT.search(case.question)


def _are_letters(case: EvalSample) -> bool:
    """Whether the key lists several of the options' letters."""
    key = case.reference
    if type(key) is not list or len(key) < 2:
        return False
    if not all(type(each) is str and len(each) == 1 and "A" <= each <= "Z" for each in key):
        return False
    return bool(case.choices) or all(re.search(rf"{k}[.．、:：)）]", case.question) for k in key)
