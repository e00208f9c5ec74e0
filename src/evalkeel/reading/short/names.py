"""Proper names: "Tom Hanks" is "Thomas J. Hanks" or "Hanks", but not "Colin Hanks"."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from evalkeel.reading.lexicon import FUNCTION_WORDS, NEGATIONS, word_set
from evalkeel.reading.short.reply import LETTERS, WORD, Candidate, Reply, Span
from evalkeel.reading.words import find_word, stem

KINDS_OF_THING = word_set(
    """river lake sea ocean mount mt mountain mountains range island islands isle desert bay
    strait canal falls valley city town county state province district region area republic
    kingdom empire emperor dynasty university college school institute company corporation
    inc ltd co fc club team band party language people park street road bridge tower palace
    castle cathedral church museum stadium airport station hotel award prize cup war battle
    treaty act family"""
)
"""Parts of a name that say what it names. They may be left out, but not swapped."""
QUALIFIERS = word_set("new north south east west northern southern eastern western united gulf")
"""With one of these, a name names something else."""
OPENERS = (
    FUNCTION_WORDS
    | NEGATIONS
    | word_set(
        """yes unlike ok okay well sure answer probably perhaps maybe actually definitely certainly
    however although though while because since after before both only today currently"""
    )
)
"""They may be written with a capital next to a name, and are no part of it."""
_TITLES = word_set(
    """mr mrs ms miss dr doctor prof professor sir dame lord lady king queen prince princess
    emperor empress pope saint st president general captain admiral senator prime minister
    chancellor rev reverend us"""
)
_PARTICLES = {"de", "da", "di", "del", "van", "von", "der", "la", "le", "bin", "al"}
_NO_PART = OPENERS | _PARTICLES
_SUFFIXES = ("jr", "sr")
_MAX_WORDS = 5
_REACH = 60
_COUNTING = (
    "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi xxii xxiii",
    "one two three four five six seven eight nine ten",
)
_NUMBERS = {word: str(n) for words in _COUNTING for n, word in enumerate(words.split(), 1)}
_CAPITALISED_RUN = re.compile(r"\b[A-Z][a-z]++(?:(?: of| and| the| for){0,2} [A-Z][a-z]++)+")
_LOWER_CASE_WORD = re.compile(r" [a-z]{2,}\Z")
# A word with what joins it to the next, inside one name.
_LINK = re.compile(rf"({LETTERS}+)( |-|'|(?<=\b[A-Z])\. ?|(?<=\b[SM]t)\. |)")


class Name(NamedTuple):
    words: list[str]
    """In lower case, without titles, particles or the numeral."""
    numeral: str | None
    """What tells Henry VIII from Henry VII, and vitamin C from vitamin D."""

    @staticmethod
    @lru_cache(maxsize=4096)
    def read(text: str) -> "Name | None":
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
        if lower in _TITLES and not is_last:  # At the end it is a surname, as in "Stephen King".
            words = [kept for kept in words if kept in KINDS_OF_THING]
        elif lower not in _NO_PART or (len(word) == 1 and word.isupper()):
            words.append(lower)
    return Name(words, None)


def find_name(name: Name, reply: Reply) -> Iterator[Candidate]:
    """The mentions of this name, in full or in part. A part is unclear beside a namesake."""
    shortened, namesake = [], False
    for mention in reply.mentions(name.key):
        span, written = _name_around(reply.text, mention)
        if not reply.text[mention[0]].isupper() and len(name.words) + bool(name.numeral) > 1:
            if len(reply.text) > _REACH or not reply.text.islower():
                continue  # Without capitals there is no telling where a name starts.
            span, written = _name_around(reply.text.title(), mention)
        given = _name_of(written)
        if not given.words or not _compatible(name, given):
            namesake = True
            yield Candidate(span, "name", "another name")
        elif not _alike(given.key, name.key) and given.key not in reply.expected:
            # George Washington Carver is someone else, while the Marine Corps is the Marines.
            fault = "part of a longer name" if len(name.words) > 1 else ""
            yield Candidate(span, "name", fault, "it is part of a longer name")
        elif len(name.words) == 1 < len(given.words) and not reply.asks_who:
            # Equatorial Guinea is not Guinea, though Marie Curie is Curie.
            is_plain = KINDS_OF_THING.issuperset(set(given.words) - {given.key})
            yield Candidate(span, "name", doubt="" if is_plain else "it is part of a longer name")
        elif len(given.words) >= len(name.words) or len(given.words) > 1:
            yield Candidate(span, "name")
        elif not reply.asked(name.key):
            shortened.append(Candidate(span, "name"))
    if not namesake:
        yield from shortened


def find_run_together(key: str, reply: Reply) -> Iterator[Candidate]:
    """Text that lost its markup may have lost the spaces too: "written byJane Austenin 1815"."""
    start = reply.text.find(key) if key[0].isupper() and len(key) > 4 else -1
    if start > 0 and _LOWER_CASE_WORD.search(reply.text, max(start - 20, 0), start):
        yield Candidate((start, start + len(key)), "run together")


def find_initials(key: str, reply: Reply) -> Iterator[Candidate]:
    """ "WHO" for "World Health Organization", and the other way round."""
    spans: Iterable[Span] = ()
    if key.isupper() and key.isalpha():
        runs = _CAPITALISED_RUN.finditer(reply.text)
        spans = (run.span() for run in runs if _initials(run[0]) == key)
    elif initials := _initials(key):
        spans = ((start, start + len(initials)) for start in find_word(initials, reply.text))
    return (Candidate(s, "initials") for s in spans if not reply.asked(reply.lower[slice(*s)]))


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
    return is_initial or word in _PARTICLES or (word[0].isupper() and word.lower() not in OPENERS)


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
    return clipped or stem(one) == stem(other)
