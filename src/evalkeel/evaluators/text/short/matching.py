"""Picks the way to look for a reference from how it is written."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.text.short.aliases import aliases
from evalkeel.evaluators.text.short.names import Name, find_initials, find_name
from evalkeel.evaluators.text.short.objections import objection
from evalkeel.evaluators.text.short.phrases import find_phrase
from evalkeel.evaluators.text.short.reply import MAX_MENTIONS, WORD, Reply, Span, tidy
from evalkeel.evaluators.text.short.vocabulary import (
    EVERYDAY_WORDS,
    NUMBER_WORDS,
    ORDINALS,
)
from evalkeel.reading.normalising import normalize
from evalkeel.reading.words import find_word

_FORMULA = re.compile(
    r"[<>=^*√≤≥≠⁰¹²³⁴-⁹]|\w ?\+ ?\w|\S/\S|^-\w|^\W+$|^\d+(?:-\d+){2,}$"
    r"|^[(\[][-\d. ]+,[-\d., ]+[)\]]$"  # a point or an interval, whose order counts
)
_BEFORE_COMMON_ERA = re.compile(
    r"(?:公元|西元|^|\W)前 ?\d+ ?(?:年|世纪)|\d ?B\.?C\b|\d ?BCE\b", re.I
)
_RANGE = re.compile(r"(\d+) ?- ?(\d+)")
_YES_OR_NO = {"yes": True, "是": True, "是的": True, "no": False, "否": False, "不是": False}
_ITEM_BREAK = re.compile(r",? (?:and|&) |, |,(?!\d{3})|[、;]")
_ASKS_PLACE = re.compile(r"\b(?:where|city|town|place|capital|located)\b")
_LOWER_CASE_WORD = re.compile(r" [a-z]{2,}\Z")
_UNIT_START = re.compile(r"(?<=\d)(?=[a-z])")
_CLAUSE_END = re.compile(r"[*\")]*(?:[,.!;。\n]|$)")
_REGION = re.compile(r", ([A-Z]\w+)")
_CHINESE_DIVISION = re.compile(r"(?<=..)(?:(?:.族|维吾尔)?自治区|特别行政区|[市省县区])$")
_MAX_ITEM_WORDS = 3
_MAX_ITEM_CHARACTERS = 8

# One reading of a reply serves all the references of its case.
_read = lru_cache(maxsize=1)(Reply)


def match_reference(reference: str, text: str, case: EvalSample) -> Verdict:
    if (wanted := _YES_OR_NO.get(normalize(reference))) is not None:
        from evalkeel.reading.yes_no import YesNo  # Slow to load.

        if found := YesNo(case.question).read(text):
            return found.verdict(found.value == wanted)
    reply = _read(text, case.question, str(case.reference))
    refused = None
    for alias in aliases(tidy(reference).strip("\"'《》「」。 \n") or reference):
        for rule, span in islice(_candidates(alias, reply), MAX_MENTIONS):
            if (fault := objection(reply, span)) is None:
                return Verdict(1.0, reply.text[slice(*span)], {"rule": rule, "reference": alias})
            refused = refused or Verdict(0.0, reply.text[slice(*span)], {"rule": fault})
    return refused or Verdict(0.0, None, {"rule": "not found"})


def _candidates(alias: str, reply: Reply) -> Iterator[tuple[str, Span]]:
    if len(reply.text) < len(alias) + 8 and normalize(reply.text) == normalize(alias):
        yield "whole answer", (0, len(reply.text))
    yield from (("run together", span) for span in _run_together(alias, reply))
    if ends := _RANGE.fullmatch(alias):
        worded = rf"(?<!\d){ends[1]} ?(?:to|until|till|through|and|年?[到至]) ?{ends[2]}(?!\d)"
        yield from (("range", found.span()) for found in re.finditer(worded, reply.lower))
    if _BEFORE_COMMON_ERA.search(alias) and not _BEFORE_COMMON_ERA.search(reply.text):
        return
    if _may_be_value(alias):
        from evalkeel.evaluators.text.short.values import find_value  # Slow to load.

        if value := find_value(alias, reply):
            yield from ((value[0], span) for span in value[1])
            if any(map(str.isdigit, alias)) and alias.split()[0] not in ORDINALS:
                return
    if _FORMULA.search(alias):
        yield from (("formula", span) for span in _find_formula(alias.lower(), reply))
    elif items := _items(alias):
        yield from (("every item", span) for span in _find_items(alias, items, reply))
    else:
        yield from _find_words(alias, reply)


def _find_words(alias: str, reply: Reply) -> Iterator[tuple[str, Span]]:
    lower = alias.lower()
    if all(word in EVERYDAY_WORDS for word in lower.split()):
        yield from (("words", span) for span in _find_everyday(alias, reply))
        return
    name = Name.read(alias) if alias.isascii() else None
    if name:
        yield from (("name", span) for span in find_name(name, reply))
        yield from (("initials", span) for span in find_initials(alias, reply))
    if name and len(name.words) == 1 and not name.numeral and lower not in ORDINALS:
        return
    for spelling in _spellings(lower):
        yield from (
            ("words", span) for span in reply.mentions(spelling) if reply.stands_alone(span)
        )
    if "·" in alias:
        surnames = reply.mentions(lower.rpartition("·")[2] or lower)
        if all(reply.text[start - 1 : start] != "·" for start, _ in surnames):
            yield from (("name", span) for span in surnames if reply.stands_alone(span))
    elif not name and (len(alias) > 2 or alias.isascii()):
        yield from (("most words", span) for span in find_phrase(alias, reply))


def _find_everyday(alias: str, reply: Reply) -> Iterator[Span]:
    """It ends a clause, or has a capital in the middle of a sentence."""
    for start in find_word(alias.lower(), reply.lower):
        end = start + len(alias)
        inside = start > 1 and (reply.text[start - 2].isalpha() or reply.text[start - 1] in "(*")
        marked = inside and not alias.islower() and reply.text[start:end] == alias
        if marked or _CLAUSE_END.match(reply.text, end):
            yield start, end


def _run_together(alias: str, reply: Reply) -> Iterator[Span]:
    """Text that lost its markup may have lost the spaces too: "written byJane Austenin 1815"."""
    start = reply.text.find(alias) if alias[0].isupper() and len(alias) > 4 else -1
    if start > 0 and _LOWER_CASE_WORD.search(reply.text, max(start - 20, 0), start):
        yield start, start + len(alias)


def _spellings(lower: str) -> list[str]:
    """Also "rearview" for "rear-view", and 北京 for 北京市."""
    spellings = [lower, lower.replace("-", ""), lower.replace(" ", ""), lower.replace("·", "")]
    spellings += [lower.replace("-", " "), _UNIT_START.sub(" ", lower)]
    spellings.append(" ".join(ORDINALS.get(word, word) for word in lower.split()))
    spellings.append(_CHINESE_DIVISION.sub("", lower))
    if lower.endswith(("朝", "代")) and len(lower) == 2:
        spellings += [lower[0], f"{lower[0]}朝", f"{lower[0]}代"]
    return list(dict.fromkeys(filter(None, spellings)))


def _may_be_value(alias: str) -> bool:
    if alias.isdecimal():
        return alias == "0" or alias[0] != "0"  # 007 is a code.
    first = WORD.match(alias)
    return (first[0].lower() if first else alias[0]) in NUMBER_WORDS or any(map(str.isdigit, alias))


def _find_formula(formula: str, reply: Reply) -> Iterator[Span]:
    """Every sign counts, and spaces do not."""
    signs = formula.replace(" ", "")
    if signs in reply.lower.replace(" ", ""):
        spaced = " ?".join(map(re.escape, signs))
        edged = rf"(?<![a-z\d.^*/+-]){spaced}(?![a-z\d^/+]|\.\d| ?[-+*] ?\d)"
        yield from (found.span() for found in re.finditer(edged, reply.lower))


def _items(alias: str) -> list[str]:
    """The members of a list such as "France, Germany and Belgium"; none if it is no list."""
    listed = alias.replace("和", "、") if "、" in alias else alias
    items = [item.strip() for item in _ITEM_BREAK.split(listed) if item.strip()]
    short = all(
        item.count(" ") < _MAX_ITEM_WORDS if item.isascii() else len(item) <= _MAX_ITEM_CHARACTERS
        for item in items
    )
    return items if short and len(items) > 1 else []


def _find_items(alias: str, items: list[str], reply: Reply) -> Iterator[Span]:
    """All are needed, but for the region of "Tucson, Arizona" if no other is put in its place."""
    yield from reply.mentions(alias.lower())
    spans = [_first_offered(item, reply) for item in items]
    if (first := spans[0]) is None:
        return
    is_place = alias == ", ".join(items[:2]) and _ASKS_PLACE.search(reply.question)
    if all(spans) or (is_place and not _REGION.match(reply.text, first[1])):
        yield first


def _first_offered(item: str, reply: Reply) -> Span | None:
    spans = (span for _, span in islice(_candidates(item, reply), MAX_MENTIONS))
    return next((span for span in spans if objection(reply, span) is None), None)
