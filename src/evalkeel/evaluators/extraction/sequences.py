"""The letters of a reply to several sub-questions."""

import re

from evalkeel.evaluators.extraction.groups import GROUP, OFFERS_EITHER, leading_marks
from evalkeel.evaluators.extraction.options import MARK, Options, letters_of
from evalkeel.evaluators.extraction.selections import CHOICE_CUES
from evalkeel.reading.found import Found
from evalkeel.reading.normalising import plain
from evalkeel.reading.words import LONGEST_SENTENCE

_LONGEST_REPLY = 32 * LONGEST_SENTENCE
_PART_NUMBER = re.compile(rf"(?:\(\d{{1,3}}\)|第?\d{{1,3}} ?[.、:)题]) ?:? ?(?={MARK})")


def extract_sequence(reply: str, options: Options, parts: int) -> Found[str] | None:
    """One letter for each sub-question, in the order of the reply."""
    text = plain(reply)[-_LONGEST_REPLY:]
    lower = text.lower()
    for rule, pattern in CHOICE_CUES:
        contents = [text[found.end() : found.end() + 80] for found in pattern.finditer(lower)]
        groups = [group for content in contents if (group := leading_marks(content, options))]
        if groups and len(letters_of(groups[-1])) == parts:
            return _sequence(groups[-1:], rule)
        if len(groups) >= parts:
            return _sequence(groups[-parts:], rule)
    marked = options.mark(text)
    numbered = [GROUP.match(marked, number.end()) for number in _PART_NUMBER.finditer(marked)]
    if len(numbered) >= parts:
        return _sequence([group[0] for group in numbered[-parts:] if group], "numbered answers")
    if not re.search(r"\w", marked):
        return _sequence([marked], "whole answer") if letters_of(marked) else None
    group = leading_marks(text[:LONGEST_SENTENCE], options)
    return _sequence([group], "opening") if group else None


def _sequence(groups: list[str], rule: str) -> Found[str]:
    letters = letters_of("".join(groups))
    return Found(letters, ",".join(letters), rule, any(map(OFFERS_EITHER.search, groups)))
