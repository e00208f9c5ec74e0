"""Proper names: "Tom Hanks" is "Thomas J. Hanks" or "Hanks", but not "Colin Hanks"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalkeel.evaluators.text.short.reply import LETTERS, WORD, Reply, Span, root
from evalkeel.evaluators.text.short.vocabulary import (
    FUNCTION_WORDS,
    KINDS_OF_THING,
    QUALIFIERS,
    SENTENCE_OPENERS,
    TITLES,
)

_PARTICLES = {"of", "the", "de", "da", "di", "del", "van", "von", "der", "la", "le", "bin", "al"}
_NO_PART = FUNCTION_WORDS | SENTENCE_OPENERS | TITLES | _PARTICLES
_MAX_WORDS = 5
_REACH = 60
_ROMAN = (
    "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi xxii xxiii"
).split()
_NUMBERS = {
    word: str(number)
    for words in (_ROMAN, "one two three four five six seven eight nine ten".split())
    for number, word in enumerate(words, 1)
}
# A word with what joins it to the next, inside one name.
_LINK = re.compile(rf"({LETTERS}+)( |-|'|(?<=\b[A-Z])\. ?|(?<=\b[SM]t)\. |)")


class Name(NamedTuple):
    words: list[str]
    """In lower case, without titles, particles or the numeral."""
    numeral: str | None
    """What tells Henry VIII from Henry VII, and vitamin C from vitamin D."""

    @classmethod
    def read(cls, text: str) -> "Name | None":
        """None unless the text is written as a name."""
        written = WORD.findall(text.replace("'s", ""))
        if len(written) > _MAX_WORDS or not all(map(_may_belong, written)):
            return None
        if any(word[0].isdigit() for word in written[:-1]):
            return None
        name = _name_of(written)
        return name if name.words and len(name.key) > 1 else None

    @property
    def key(self) -> str:
        """The word that cannot be left out: a surname, or the "Pacific" of "Pacific Ocean"."""
        return next((w for w in reversed(self.words) if w not in KINDS_OF_THING), self.words[-1])


def _may_belong(word: str) -> bool:
    return word[0].isupper() or word.isdigit() or word in _PARTICLES


def _name_of(written: list[str]) -> Name:
    words, numeral = [], None
    for word in written:
        lower = word.lower()
        if words and (
            word.isdigit() or (word is written[-1] and (lower in _NUMBERS or len(word) == 1))
        ):
            numeral = _NUMBERS.get(lower, lower)
            break
        if lower not in _NO_PART or (len(word) == 1 and word.isupper()):
            words.append(lower)
    return Name(words, numeral)


def find_name(name: Name, reply: Reply) -> Iterator[Span]:
    """The mentions of this name, in full or in part. A part is unclear beside a namesake."""
    shortened, namesake = [], False
    for mention in reply.mentions(name.key):
        span, written = _name_around(reply.text, mention)
        given = _name_of(written)
        if not reply.text[mention[0]].isupper() and len(name.words) + bool(name.numeral) > 1:
            continue  # Without capitals there is no telling where a name starts.
        if not _compatible(name, given):
            namesake = True
        elif len(given.words) >= len(name.words) or len(given.words) > 1:
            yield span
        elif not reply.asked(name.key):
            shortened.append(span)
    if not namesake:
        yield from shortened


def _name_around(text: str, mention: Span) -> tuple[Span, list[str]]:
    """The run of capitalised words that holds the mention."""
    run: list[re.Match[str]] = []
    for link in _LINK.finditer(text, max(mention[0] - _REACH, 0), mention[1] + _REACH):
        past = link.start() > mention[0]
        joined = bool(run) and bool(run[-1][2]) and run[-1].end() == link.start()
        belongs = link.start() == mention[0] or _may_belong(link[1])
        if past and not (joined and belongs and run[-1][1] != "of"):
            break
        if not past and not (joined and belongs and _continues(run[-1][1])):
            run = []
        if belongs:
            run.append(link)
    while run and run[-1][1] in _PARTICLES and run[-1].start() > mention[0]:
        run.pop()
    while (
        run
        and run[0][1].lower() in FUNCTION_WORDS | SENTENCE_OPENERS
        and len(run[0][1]) > 1
        and run[0].start() < mention[0]
    ):
        run.pop(0)
    if not run:
        return mention, [text[slice(*mention)]]
    return (run[0].start(), run[-1].end(1)), [link[1] for link in run]


def _continues(previous: str) -> bool:
    return previous not in ("of", "the") and not previous.isdigit()


def _compatible(name: Name, given: Name) -> bool:
    """One may say more than the other, but they may not differ."""
    missing = [word for word in name.words if not any(_alike(word, w) for w in given.words)]
    extra = [word for word in given.words if not any(_alike(word, w) for w in name.words)]
    if name.numeral and name.numeral != given.numeral:
        return False
    if QUALIFIERS.intersection(missing + extra) or (missing and extra):
        return False
    # George W. Bush is not George H. W. Bush.
    return not (
        min(len(name.words), len(given.words)) > 2 and any(len(w) == 1 for w in missing + extra)
    )


def _alike(one: str, other: str) -> bool:
    """The same word, its initial, or a short form such as "Tim"."""
    short, long = sorted((one, other), key=len)
    clipped = long.startswith(short) and (len(short) == 1 or len(long) - len(short) > 2)
    return clipped or root(one) == root(other)
