"""A reference that is a sentence mostly comes down to its yes or no, or to its one figure."""

import re

from evalkeel.reading.lexicon import FUNCTION_WORDS
from evalkeel.reading.quantities import find_quantities
from evalkeel.reading.short.marks import mark
from evalkeel.reading.short.opposites import DIRECTIONS, has_antonym, negations, swaps_roles
from evalkeel.reading.short.reply import WORD, Reply, spans_of
from evalkeel.reading.short.values import find_value
from evalkeel.reading.words import split_sentences

_OPENING = re.compile(r"(?:(?P<yes>Yes|是的|对|可以)|No|不是|不|否|不可以)[,.。] ?(?=\w)")
_ASKS_YES_NO = re.compile(
    r"吗|是否|能否|(?i:(?:^|[,.\n] ?)(?:is|are|was|were|do|does|did|can|will|ha(?:s|ve)|should) )"
)
_ASKS_AMOUNT = re.compile(r"how (?:much|many|long)|\bamount\b|多少|多久|几")
_NAME = re.compile(r"\b[A-Z][A-Za-z]+\b")
_LEAST_WORDS = 4


def find_gist(key: str, reply: Reply) -> str:
    """The words with which the reply gives the gist. It must have the key's names as well."""
    opening = _OPENING.match(key)
    if not opening and key.isascii() and key.count(" ") < _LEAST_WORDS:
        return ""
    claim = key[opening.end() :] if opening else key
    figures = [claim[found.start : found.end] for found in find_quantities(claim)]
    figures = [figure for figure in figures if not reply.asked(figure.lower())]
    if len(figures) > 1 or not (figures or opening):
        return ""
    names = [name for name in map(str.lower, _NAME.findall(claim)) if name not in FUNCTION_WORDS]
    names = [name for name in names if not reply.asked(name)]
    if not all(map(reply.mentions, names)):
        return ""
    if opening:
        said = _same_verdict(bool(opening["yes"]), reply)
        return said if said and (not figures or _stating(figures[0], claim, reply)) else ""
    is_about_figure = names or _ASKS_AMOUNT.search(reply.question)
    return _stating(figures[0], claim, reply) if is_about_figure else ""


def _same_verdict(wanted: bool, reply: Reply) -> str:
    from evalkeel.reading.yes_no import YesNo  # Slow to load.

    found = _ASKS_YES_NO.search(reply.prompt) and YesNo(reply.prompt).read(reply.text)
    return found.text if found and found.value == wanted and not found.hedged else ""


def _stating(figure: str, claim: str, reply: Reply) -> str:
    """The sentence that gives the figure, and does not turn the claim round."""
    claim = claim.lower()
    words = WORD.findall(claim)
    directions = [word for word in (*DIRECTIONS, "within") if any(spans_of(word, claim))]
    for found in find_value(figure, reply, False) or ():
        if found.fault or mark(reply, found.span):
            continue
        start, end = found.span
        sentence = " ".join(
            [*split_sentences(reply.lower[:end])[-1:], *split_sentences(reply.lower[end:])[:1]]
        )
        if (
            negations(sentence) == negations(claim)
            and all(any(spans_of(word, sentence)) for word in directions)
            and not has_antonym(claim, [], sentence)
            and not swaps_roles(claim, [w for w in words if not reply.asked(w)], sentence)
        ):
            return reply.text[start:end]
    return ""
