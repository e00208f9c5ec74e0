"""Numbers in running text, each with its sign, scale and unit."""

import re
from fractions import Fraction

import msgspec

from evalkeel.evaluators.extraction.mentions import Mention
from evalkeel.evaluators.extraction.numerals import (
    DIGITS_START,
    SCALE_WORDS,
    Number,
    digits_at,
    find_words,
    word_value,
)
from evalkeel.evaluators.extraction.units import PROPORTION, UNITS, Unit, unit_at


class Quantity(msgspec.Struct, frozen=True, gc=False):
    number: Number
    unit: Unit | None = None

    @property
    def is_percentage(self) -> bool:
        return self.unit is not None and self.unit.kind == PROPORTION

    @property
    def in_base_units(self) -> Number:
        return self.number * self.unit.size if self.unit else self.number


_MINUS = r"(?<![A-Za-z0-9)}%])(?<![0-9)] )-|负的?|零下|(?i:negative )|(?<![0-9] )(?i:minus )"
_PREFIX = re.compile(
    rf"(?P<minus>{_MINUS})?(?:(?P<sign>[$¥€£]|百分之) ?(?P<inner_minus>-)?)?(?<=\D)$"
)
_PREFIX_ENDS = frozenset("-$¥€£之负的下 ")
_SCALE = re.compile(rf" ?(?i:({'|'.join(SCALE_WORDS)}))\b|(k|K|M|B|bn)\b")
_SCALE_LETTERS = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9}
_NEXT_PART = re.compile(r"(?: and |,? |零|又)?(?=\d)")

# A number next to one of these is part of a name or of a sum, not a value that is given.
_PART_BEFORE = re.compile(
    r"(?:[A-Za-z_]|[A-Z]-|\d[.:]|[+×*/÷^·√] ?[({]?|[\d)a-z] ?(?<!\w\w )- |[\d)] ?[-x] ?"
    r"|\}\{|frac\{|(?:sqrt|log|ln|sin|cos|tan) ?[({]?)$"
)
_PART_AFTER = re.compile(r" ?(?:[+×÷^·√π]|[-x*/] ?[$(]?\d|[-*/] ?$)|[a-z]\b|[.:/]\d|![*/]")
_ORDINAL = re.compile(r"(?:第|(?i:step|option|case|method) |步骤 ?)$")
_DECADE = re.compile(r"[12]\d\d0s\b")
_DAY_BEFORE_YEAR = re.compile(r"(?<=[a-z.] )[0-3]?\d,? [12]\d{3}\b")

MEASURES = "个只本人名位次条张件种岁倍辆台棵颗支根块头匹页道层度分份双瓶杯箱袋场"
# Words such as "one", 一共 and 十分 are mostly not counts.
_COUNTS_ONE_BEFORE = re.compile(r"(?:(?<!没)有|剩下?|共|(?i:only|just|exactly|there is) )$")
_ENDS_CLAUSE = re.compile(rf"[{MEASURES}]?(?:$|半|[,.。!;\n\"])")
_COUNTED = re.compile(rf"(?!分[^,.。]|度假)[{MEASURES}或到至、]|$|[,.。!;\n\")]")


def find_quantities(text: str) -> list[Mention[Quantity]]:
    """Those written in digits."""
    mentions = []
    position = 0
    while start := DIGITS_START.search(text, position):
        number = digits_at(text, start.start())
        if number is None:
            position = start.end()
            continue
        mention = _with_surroundings(text, start.start(), *number)
        position = mention.end
        if not _is_part(text, mention):
            mentions.append(mention)
    return mentions


def find_worded_quantities(text: str) -> list[Mention[Quantity]]:
    return [
        _with_surroundings(text, words.start(), value, words.end())
        for words in find_words(text)
        if _is_count(text, words) and (value := word_value(words[0])) is not None
    ]


def _is_part(text: str, mention: Mention[Quantity]) -> bool:
    reach = max(mention.start - 8, 0)
    return bool(
        _PART_AFTER.match(text, mention.end)
        or _DECADE.match(text, mention.start)
        or _DAY_BEFORE_YEAR.match(text, mention.start)
        or (mention.start and _PART_BEFORE.search(text, reach, mention.start))
        or (mention.start and _ORDINAL.search(text, reach, mention.start))
    )


def _is_count(text: str, words: re.Match[str]) -> bool:
    before = text[max(words.start() - 10, 0) : words.start()]
    if before.endswith(("第", "星期", "周", "之", "统", "唯", "万", "this ", "that ", "which ")):
        return False
    counted = (
        words[0].isascii() or _COUNTED.match(text, words.end()) or unit_at(text, words.end())[0]
    )
    if words[0].lower() in ("一", "one"):
        ends = _ENDS_CLAUSE.match(text, unit_at(text, words.end())[1])
        return bool(counted and (ends or _COUNTS_ONE_BEFORE.search(before)))
    return bool(counted) or len(words[0]) > 2


def _with_surroundings(text: str, start: int, number: Number, end: int) -> Mention[Quantity]:
    prefix = None
    if start and text[start - 1] in _PREFIX_ENDS:
        prefix = _PREFIX.search(text, max(start - 12, 0), start)
    sign = prefix["sign"] if prefix else None
    # K, M and B are as often kelvin, molar and bytes, unless the number is money.
    if (scale := _SCALE.match(text, end)) and (scale[1] or scale[2] == "k" or sign):
        number *= SCALE_WORDS[scale[1].lower()] if scale[1] else _SCALE_LETTERS[scale[2]]
        end = scale.end()
    if text.startswith("个半", end):
        number, end = number + Fraction(1, 2), end + 2
    unit, end = unit_at(text, end)
    if unit and text.startswith("半", end):
        number, end = number + Fraction(1, 2), end + 1
    elif unit:
        number, end = _with_smaller_units(text, number, unit, end)
    elif sign:
        unit = UNITS["%" if sign == "百分之" else sign]
    elif text.startswith("百分之", start):
        number, unit = number * 100, UNITS["%"]
    if prefix and (prefix["minus"] or prefix["inner_minus"]):
        number = -number
    return Mention(prefix.start() if prefix else start, end, Quantity(number, unit))


def _with_smaller_units(text: str, number: Number, unit: Unit, end: int) -> tuple[Number, int]:
    """2 hours 30 minutes, or 3元5角, in the first unit."""
    last = unit
    while (gap := _NEXT_PART.match(text, end)) and (part := digits_at(text, gap.end())):
        smaller, part_end = unit_at(text, part[1])
        if not smaller or smaller.kind != unit.kind or max(part[0], 1) * smaller.size >= last.size:
            break
        number += Fraction(part[0]) * smaller.size / unit.size
        last, end = smaller, part_end
    return number, end
