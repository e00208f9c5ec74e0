"""Proper names: "Tom Hanks" is "Thomas J. Hanks" or "Hanks", but not "Colin Hanks"."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evalkeel.evaluators.text.short.reply import LETTERS, WORD, Reply, Span, root
from evalkeel.evaluators.text.short.vocabulary import (
    FUNCTION_WORDS,
    KINDS_OF_THING,
    QUALIFIERS,
    SENTENCE_OPENERS,
    TITLES,
)
from evalkeel.reading.words import find_word

_PARTICLES = {"de", "da", "di", "del", "van", "von", "der", "la", "le", "bin", "al"}
_OPENERS = FUNCTION_WORDS | SENTENCE_OPENERS
_NO_PART = _OPENERS | _PARTICLES
_SUFFIXES = ("jr", "sr")
_MAX_WORDS = 5
_REACH = 60
_COUNTING = (
    "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi xxii xxiii",
    "one two three four five six seven eight nine ten",
)
_NUMBERS = {word: str(n) for words in _COUNTING for n, word in enumerate(words.split(), 1)}
_CAPITALISED_RUN = re.compile(r"\b[A-Z][a-z]++(?:(?: of| and| the| for){0,2} [A-Z][a-z]++)+")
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
        if any(word[0].isdigit() for word in written[:-1] or written):
            return None
        name = _name_of(written)
        return name if name.words and len(name.key) > 1 else None

    @property
    def key(self) -> str:
        """The word that cannot be left out: a surname, or the "Pacific" of "Pacific Ocean"."""
        return next((w for w in reversed(self.words) if w not in KINDS_OF_THING), self.words[-1])


def _may_belong(word: str) -> bool:
    return word[0].isupper() or word.isdigit() or word in _PARTICLES or word in ("of", "the")


def _name_of(written: list[str]) -> Name:
    written = [word for word in written if word.lower() not in _SUFFIXES]
    words: list[str] = []
    for position, word in enumerate(written, 1):
        lower, is_last = word.lower(), position == len(written)
        if words and (word.isdigit() or (is_last and (lower in _NUMBERS or len(word) == 1))):
            return Name(words, _NUMBERS.get(lower, lower))
        if lower in TITLES and not is_last:  # At the end it is a surname, as in "Stephen King".
            words = [kept for kept in words if kept in KINDS_OF_THING]
        elif lower not in _NO_PART or (len(word) == 1 and word.isupper()):
            words.append(lower)
    return Name(words, None)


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


def find_initials(alias: str, reply: Reply) -> Iterator[Span]:
    """ "WHO" for "World Health Organization", and the other way round."""
    if alias.isupper() and alias.isalpha():
        runs = _CAPITALISED_RUN.finditer(reply.text)
        spans: Iterable[Span] = (run.span() for run in runs if _initials(run[0]) == alias)
    elif initials := _initials(alias):
        spans = ((start, start + len(initials)) for start in find_word(initials, reply.text))
    else:
        return
    yield from (span for span in spans if not reply.asked(reply.lower[slice(*span)]))


def _initials(name: str) -> str:
    """Two letters could stand for anything, unless the first is that of "United" or "New"."""
    words = [word for word in name.split() if word[0].isupper() and word != "The"]
    telling = len(words) > 2 or (len(words) == 2 and words[0].lower() in QUALIFIERS)
    return "".join(word[0] for word in words) if telling else ""


def _name_around(text: str, mention: Span) -> tuple[Span, list[str]]:
    """The run of capitalised words that holds the mention."""
    start, end = mention
    links = list(_LINK.finditer(text, max(start - _REACH, 0), end + _REACH))
    starts = [link.start() for link in links]
    if start not in starts or not text[start:end].isalnum():
        return mention, [text[start:end]]
    first = last = starts.index(start)
    while first and _joined(links[first - 1], links[first]) and _leads(links[first - 1][1]):
        first -= 1
    while (
        last + 1 < len(links) and _joined(*links[last : last + 2]) and _trails(links[last + 1][1])
    ):
        last += 1
    return (links[first].start(), links[last].end(1)), [link[1] for link in links[first : last + 1]]


def _joined(one: re.Match[str], following: re.Match[str]) -> bool:
    return bool(one[2]) and one.end() == following.start()


def _leads(word: str) -> bool:
    is_initial = len(word) == 1 and word.isupper()
    return is_initial or word in _PARTICLES or (word[0].isupper() and word.lower() not in _OPENERS)


def _trails(word: str) -> bool:
    return word[0].isupper() or word.isdigit()


def _compatible(name: Name, given: Name) -> bool:
    """One may say more than the other, but they may not differ."""
    missing = [word for word in name.words if not any(_alike(word, w) for w in given.words)]
    extra = [word for word in given.words if not any(_alike(word, w) for w in name.words)]
    if name.numeral and name.numeral != given.numeral:
        return False
    if QUALIFIERS.intersection(missing + extra) or (missing and extra):
        return False
    if missing == name.words[1:] == ["city"]:  # Mexico is not Mexico City.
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
