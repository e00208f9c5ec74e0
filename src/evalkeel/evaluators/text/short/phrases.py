"""References that are ordinary words, from "carbon dioxide" to a short sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from evalkeel.base.language import HAN, segment
from evalkeel.evaluators.text.short.reply import LETTERS, WORD, Reply, Span
from evalkeel.evaluators.text.short.vocabulary import (
    FUNCTION_WORDS,
    KINDS_OF_THING,
    NEGATIONS,
    NUMBER_WORDS,
    QUALIFIERS,
)

_TERM = re.compile(rf"[{HAN}]+|\d+(?:[.,]\d+)+|{LETTERS}+[+#]*|[^\W{HAN}]+")
_ENOUGH = 0.6
_SENTENCE_TERMS = 5
"""From this many terms on, a reference is a statement that a reply will put in its own words."""


def terms_of(alias: str) -> list[str]:
    """The words that carry meaning, in lower case."""
    written = _TERM.findall(alias)
    words = [part for word in written for part in (segment(word) if _is_han(word) else [word])]
    kept = [word.lower() for word in words if word.lower() not in FUNCTION_WORDS]
    return kept + ["a"] * (len(words) > 1 and words[-1] == "A")


def find_phrase(alias: str, reply: Reply) -> Iterator[Span]:
    """One span for the phrase, if the reply has enough of its terms and puts none at odds."""
    terms = terms_of(alias)
    if not terms:
        return
    spans = {term: _mentions(term, reply) for term in terms}
    # Words of the question are no evidence, and a kind of thing may go unsaid.
    needed = [t for t in spans if not reply.asked(t) and t not in KINDS_OF_THING] or list(spans)
    found = [term for term in needed if spans[term]]
    if not found or any(_is_decisive(term) and not spans[term] for term in needed):
        return
    is_statement = len(terms) >= _SENTENCE_TERMS
    if len(found) < _ENOUGH * len(needed) or (
        not is_statement and _swaps_a_word(terms, spans, reply)
    ):
        return
    if len(terms) == 1 and not terms[0].isascii():
        yield from filter(reply.stands_alone, spans[terms[0]])
    elif NEGATIONS.isdisjoint(terms):
        yield from spans[found[0]]
    else:
        yield from spans[next(term for term in terms if spans[term])]


def _mentions(term: str, reply: Reply) -> list[Span]:
    if (spans := reply.mentions(term)) or not _is_number(term):
        return spans
    from evalkeel.evaluators.text.short.values import number_mentions  # Slow to load.

    return number_mentions(term, reply)


def _is_han(word: str) -> bool:
    return "\u3400" <= word[0] <= "\u9fff"


def _is_number(term: str) -> bool:
    return term[0].isdigit() or term in NUMBER_WORDS


def _is_decisive(term: str) -> bool:
    """Without it the reply says something else, however much of the rest it has."""
    is_label = len(term) == 1 and term.isascii()
    return is_label or _is_number(term) or term in NEGATIONS or term in QUALIFIERS


def _swaps_a_word(terms: list[str], spans: dict[str, list[Span]], reply: Reply) -> bool:
    """ "White blood cells" has most of "red blood cells", with another word in the place of one."""
    for first, second in pairwise(terms):
        ends = {end + gap for _, end in spans[first] for gap in (0, 1)}
        if any(start in ends for start, _ in spans[second]) or not (spans[first] or spans[second]):
            continue
        follows = all(_other_word(reply.lower[end : end + 20], terms, 0) for _, end in spans[first])
        precedes = all(
            _other_word(reply.lower[max(start - 20, 0) : start], terms, -1)
            for start, _ in spans[second]
        )
        if follows and precedes:
            return True
    return False


def _other_word(side: str, terms: list[str], nearest: int) -> bool:
    """Whether a content word that is not among the terms touches the mention on this side."""
    if not side.strip():
        return False
    word = side.split()[nearest]
    if _is_han(word[nearest]):
        word = word[nearest]
    elif not WORD.match(word[nearest]) or not (words := WORD.findall(word)):
        return False
    else:
        word = words[nearest]
    return word not in FUNCTION_WORDS and not any(word in term for term in terms)
