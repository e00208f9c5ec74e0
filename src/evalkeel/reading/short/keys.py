"""The alternatives that one reference spells out: "a/b", "a | b", "a or b", "a (optional)"."""

import re
from functools import lru_cache

_ASIDE = re.compile(r"(?:^|(?<=[^\x21-\x7e]))\((?![a-h1-9]\))([^()]+)\)(?![\w^*/+=-])", re.ASCII)
_OR = re.compile(r" or |或者?")
_SLASH = re.compile(r"(?<!\d)/|/(?!\d)|(?<=\d{4})/(?=\d{4})")
# Dates, addresses and paths; and fractions, units and abbreviations such as m/s and TCP/IP.
_ONE_THING = re.compile(
    r"^/|://|^[\d/ ]+/\d+/\d+$"
    r"|^[^/]*(?:\b[A-Za-zμ]{1,3}/[A-Za-z]{1,3}\d?\b|[\d)]/[a-z(]\b|\)/|/[秒分时小升天年月])[^/]*$"
    r"|^[^/]*\d ?[A-Za-z]+/\(?[A-Za-z]++(?! [a-z]{3}|/)"
)
_MAX_ALTERNATIVE = 30


@lru_cache(maxsize=4096)
def alternatives(reference: str, all_wanted: bool = False) -> list[str]:
    """Any one of them is the answer. To "find all", though, "2 or 5" is one answer."""
    reference = (_OR.sub(", ", reference) if all_wanted else reference).strip()
    if reference.isalnum() and "或" not in reference:
        return [reference]
    if " | " in reference:
        return list(
            dict.fromkeys(a for part in reference.split(" | ") for a in alternatives(part) if a)
        )
    parts = [reference] if _ONE_THING.search(reference) else _SLASH.split(reference)
    spelled = (form for part in parts for side in _sides(part) for form in _forms(side))
    return list(dict.fromkeys(filter(None, map(str.strip, spelled)))) or [reference]


def _sides(text: str) -> list[str]:
    """In a title ("Trick or Treat"), a bound ("18 or older") or a sentence, "or" offers nothing."""
    sides = _OR.split(text)
    in_title = text[:1].isupper() and all(side[:1].isupper() for side in sides)
    in_bound = text[:1].isdigit() and not sides[-1][:1].isdigit()
    longest = _MAX_ALTERNATIVE if text.isascii() else _MAX_ALTERNATIVE // 4
    return [text] if in_title or in_bound or max(map(len, sides)) > longest else sides


def _forms(text: str) -> list[str]:
    """An aside is optional. An abbreviation or a translation also stands alone."""
    main = " ".join(_ASIDE.sub(" ", text).split())
    others = [
        aside
        for aside in _ASIDE.findall(text)
        if (aside.isupper() and aside[0] == main[:1].upper() and len(aside) > 1)
        or (aside.isascii() != main.isascii() and len(aside) > 1 and not aside.isdigit())
    ]
    return [main or text, *others]
