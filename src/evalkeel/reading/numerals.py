"""The ways of writing one number: in digits, and in English or Chinese words."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache

from evalkeel.reading.lexicon import SCALES, SMALL_NUMBERS, TENS

Number = int | Fraction

_GROUPED = r"\d{1,3}(?:(?:,\d{3})+|(?: \d{3}){2,}| 000)(?!\d)"
_DECIMAL = rf"(?:(?:{_GROUPED}|\d+)(?:\.\d+)?|\.\d+)"
_EXPONENT = r"(?:\^|\*\*)[{(]?([-+]?\d{1,3})(?!\.?\d)[})]?"
_MYRIADS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
# 千米 and 千克 are units, and the 百 of 百分点 is no multiplier.
_MYRIAD = r"(?:[十百千]?万亿?|[十百千]?亿|千(?![米克瓦焦帕伏卡])|百(?!分))"
_MYRIAD_PART = re.compile(rf"({_DECIMAL}) ?({_MYRIAD})?")


def decimal(digits: str) -> Number:
    whole, _, places = digits.replace(",", "").replace(" ", "").partition(".")
    return Fraction(int(whole + places), 10 ** len(places)) if places else int(whole)


def _ratio(whole: str | None, above: str, below: str) -> Number:
    return int(whole or 0) + Fraction(decimal(above)) / decimal(below)


def _power(base: Number, exponent: str) -> Number:
    return Fraction(base) ** int(exponent)


def myriad_size(name: str) -> int:
    return _MYRIADS[name[0]] * myriad_size(name[1:]) if name else 1


def _myriads(written: str) -> Number:
    """1亿2000万, 3千5百万 and 1万5, whose last digit counts thousands."""
    total: Number = 0
    last_size = 0
    for digits, name in _MYRIAD_PART.findall(written):
        size = myriad_size(name)
        if not name and len(digits) == 1 and "零" not in written:
            size = last_size // 10
        if name and 0 < last_size < _MYRIADS[name[-1]]:
            total *= _MYRIADS[name[-1]]
        total += decimal(digits) * size
        last_size = size
    return total


# The first form that fits is taken.
_DIGIT_FORMS: list[tuple[str, Callable[..., Number]]] = [
    (rf"((?>{_DECIMAL}))(?! {{0,2}}[\d\\又×x*·eE^/分十百千万亿]| and \d)", decimal),  # most are
    (rf"(?:(\d+) ?)?\\frac ?\{{ ?(-?{_DECIMAL}) ?\}} ?\{{ ?(-?{_DECIMAL}) ?\}}", _ratio),
    (r"()\\frac ?(\d) ?(\d)", _ratio),
    (r"(\d+)(?: {1,2}|又| and )(\d{1,3})/(\d{1,3})(?!\d)", _ratio),
    (rf"({_DECIMAL}) ?[×x*·] ?10{_EXPONENT}", lambda m, e: decimal(m) * _power(10, e)),
    (rf"({_DECIMAL})[eE]([-+]?\d{{1,3}})(?!\d)", lambda m, e: decimal(m) * _power(10, e)),
    (rf"(\d{{1,4}}){_EXPONENT}", lambda base, e: _power(int(base), e)),
    (rf"()({_DECIMAL}) ?/ ?({_DECIMAL})", _ratio),
    (r"(\d+)分之(\d+)", lambda below, above: _ratio(None, above, below)),
    (rf"((?:{_DECIMAL} ?{_MYRIAD}零?){{1,20}}(?:\d{{1,4}}(?![\d.]))?)", _myriads),
    (rf"({_DECIMAL})", decimal),
]
_COMPILED_FORMS = [(re.compile(pattern), value) for pattern, value in _DIGIT_FORMS]
DIGITS_START = re.compile(r"[\d.\\](?:(?<=\d)\d*|(?<=\.)(?<![\w.)]\.)\d+|(?<=\\)frac)")


def digits_at(text: str, position: int) -> tuple[Number, int] | None:
    """The number that starts at `position`, and where it ends."""
    for pattern, value in _COMPILED_FORMS:
        if found := pattern.match(text, position):
            try:
                return value(*found.groups()), found.end()
            except (ZeroDivisionError, ValueError):  # `int` refuses thousands of digits
                return None
    return None


_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_WORD_VALUES = SMALL_NUMBERS | TENS
_ANY_SMALL, _ANY_TENS = (f"(?:{'|'.join(words)})" for words in (SMALL_NUMBERS, TENS))
_UNDER_100 = rf"(?:{_ANY_TENS}(?:[- ]{_ANY_SMALL})?|{_ANY_SMALL})\b"
_SCALED = rf"(?: (?:{'|'.join(SCALES)})\b(?:(?: and|,)? {_UNDER_100})?)"
_ENGLISH = (
    rf"\b(?:{_UNDER_100}|a(?= (?:hundred|thousand|million))){_SCALED}{{0,8}}"
    rf"(?: and a half|[- ](?:{'|'.join(_PARTS)})s?\b)?"
)
_HAN_DIGITS = "零〇一二两三四五六七八九十壹贰叁肆伍陆柒捌玖拾"
_HAN_NUMBER = (
    rf"[{_HAN_DIGITS}](?:[{_HAN_DIGITS}百万亿佰仟]|千(?![米克瓦])){{0,24}}"
    r"(?:点[零一二三四五六七八九]{1,12}[万亿]?)?"
)
_IN_CHINESE = rf"一半|(?:(?:{_HAN_NUMBER}|[百千万])分之)?{_HAN_NUMBER}"
_HAN_DIGIT = re.compile(f"[{_HAN_DIGITS}]")
_HAS_WORD = re.compile(rf"[^a-z](?:{'|'.join(_WORD_VALUES)}|a (?:{'|'.join(SCALES)}))\b")
_WORD = re.compile("[a-z]+")


def find_words(text: str) -> Iterator[re.Match[str]]:
    """The patterns are slow to compile and to run, so a quick look comes first."""
    if _HAS_WORD.search(f" {text.lower()}"):
        yield from re.finditer(_ENGLISH, text, re.IGNORECASE | re.ASCII)
    if not text.isascii() and (digit := _HAN_DIGIT.search(text)):
        yield from re.compile(_IN_CHINESE).finditer(text, max(digit.start() - 3, 0))


def word_value(words: str) -> Number | None:
    """The value of what `find_words` found."""
    if words.isascii():
        return _english(words.lower())
    if words == "一半":
        return Fraction(1, 2)
    below, _, above = words.rpartition("分之")
    value, divisor = chinese_value(above), _MYRIADS.get(below) or chinese_value(below or "一")
    return None if value is None or not divisor else Fraction(value) / divisor


def _english(words: str) -> Number:
    total: Number = Fraction(1, 2) if words.endswith(" and a half") else 0
    group: Number = 0
    for word in _WORD.findall(words.removesuffix(" and a half")):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in SCALES:
            total, group = total + (group or 1) * SCALES[word], 0
        elif part := _PARTS.get(word.removesuffix("s")):
            group = Fraction(group, part)
        else:
            group += _WORD_VALUES.get(word, 0)
    return total + group


_HAN_SINGLE = dict(zip("零一二三四五六七八九十两〇", [*range(11), 2, 0], strict=True))


@lru_cache(maxsize=1024)
def chinese_value(words: str) -> Number | None:
    if words in _HAN_SINGLE:  # most are, and cn2an takes a while to import
        return _HAN_SINGLE[words]
    if "点" in words and words[-1] in "万亿":
        value = chinese_value(words[:-1])
        return None if value is None else value * _MYRIADS[words[-1]]
    from cn2an import cn2an

    try:
        return Fraction(str(cn2an(words.replace("〇", "零"), "normal")))
    except (ValueError, KeyError):
        return None
