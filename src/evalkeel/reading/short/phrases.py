"""References that are ordinary words, from "carbon dioxide" to a few sentences."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from evalkeel.base.language import HAN, segment, word_at
from evalkeel.reading.lexicon import FUNCTION_WORDS, NEGATIONS, NUMBER_WORDS, ORDINALS
from evalkeel.reading.short import opposites
from evalkeel.reading.short.names import KINDS_OF_THING, QUALIFIERS
from evalkeel.reading.short.opposites import CLAUSE_BREAK, DIRECTIONS, Term
from evalkeel.reading.short.reply import LETTERS, Candidate, Reply, Span
from evalkeel.reading.words import find_word, is_spaced

_ENOUGH = 0.6
"""The share of a reference's terms that a reply must have."""
_ENOUGH_OF_PASSAGE = 0.4
_SENTENCE_TERMS = 4
_PASSAGE_TERMS = 10
"""With more terms, a reference is a passage, which no reply is expected to follow word by word."""
_MOST_TERMS = 200

_WORD = re.compile(rf"([{HAN}]+)|\d+(?:[.,]\d+)+|{LETTERS}+[+#]*|[^\W{HAN}]+")
_CONTRACTION = re.compile(r"\b(?:ca|wo)n't|n't")
_VERB = re.compile(
    r"\b(?:is|are|was|were|can|cannot|will|must|should|do|does|has|have)\b|可以|[会能须]"
)
_SENTENCE_END = re.compile(r"[。\n]|[.!?] (?=[A-Z])")
_CLAUSE_END = re.compile(r"[\")]*(?:[,.!;。\n]|$)")
_EVERYDAY = FUNCTION_WORDS | {"us", "may", "will", "no"}
_ORDINALS = {word: f"{number}{word[-2:]}" for word, number in ORDINALS.items()}
_ORDINALS |= {short: word for word, short in _ORDINALS.items()}
_UNIT_START = re.compile(r"(?<=\d)(?=[a-z])")

_DIVISION = re.compile(r"(?<=..)(?:(?:.族|维吾尔)?自治区|特别行政区|[市省县区])$")
_KINDS = (
    "",
    *"市省县区镇村州国朝代族人语文城山岛洲江河湖海队氏色帝",
    "流域",
    "地区",
    "时期",
    "年间",
    "先生",
    "皇帝",
)
"""北京市 is 北京, and 唐朝 is 唐."""
_DYNASTIES = "夏商周秦汉魏蜀吴晋隋唐宋辽金元明清"


def find_words(key: str, reply: Reply) -> Iterator[Candidate]:
    """The reference as it is written, or in another spelling."""
    lower = key.lower()
    if is_everyday(key):
        # As answers, only their case or their place sets "US" and "May" apart.
        for start in find_word(lower, reply.lower):
            end = start + len(key)
            inside = start > 1 and (reply.text[start - 2].isalpha() or reply.text[start - 1] == "(")
            marked = inside and not key.islower() and reply.text[start:end] == key
            if marked or _CLAUSE_END.match(reply.text, end):
                yield Candidate((start, end), "words")
        return
    for spelling in _spellings(lower):
        for span in reply.mentions(spelling):
            fault = "" if stands_alone(reply, span) else "part of a longer word"
            yield Candidate(span, "words", fault or _negated_as_written(key, reply, span))


def is_everyday(key: str) -> bool:
    return _EVERYDAY.issuperset(key.lower().split())


@lru_cache(maxsize=4096)
def _spellings(lower: str) -> list[str]:
    """Also "rearview" for "rear-view", "3rd" for "third", and 北京 for 北京市."""
    spellings = [lower, re.sub("[- ·']", "", lower), lower.replace("-", " ")]
    spellings += [_UNIT_START.sub(" ", lower), _DIVISION.sub("", lower)]
    spellings.append(" ".join(_ORDINALS.get(word, word) for word in lower.split()))
    if lower.endswith(("朝", "代")) and len(lower) == 2:
        spellings += [lower[0], f"{lower[0]}朝", f"{lower[0]}代"]
    return list(dict.fromkeys(filter(None, spellings)))


def stands_alone(reply: Reply, span: Span) -> bool:
    """False for a short Chinese word inside a longer one, such as 印度 in 印度尼西亚.

    A person stays the same after a dynasty or a surname: 唐太宗 is 太宗.
    """
    start, end = span
    neighbours = reply.lower[max(start - 1, 0) : start] + reply.lower[end : end + 1]
    if end - start > 3 or reply.lower[start:end].isascii():
        return True
    if not any(c.isalpha() and not is_spaced(c) for c in neighbours):
        return True
    offset = max(start - 6, 0)
    window = reply.lower[offset : end + 6]
    before = window[word_at(window, start - offset)[0] : start - offset]
    after = window[end - offset : word_at(window, end - offset - 1)[1]]
    is_person = before in _DYNASTIES or reply.asks_who
    return after in _KINDS and (not before or (end - start > 1 and (len(before) > 1 or is_person)))


def _negated_as_written(key: str, reply: Reply, span: Span) -> str:
    """A sentence can be quoted whole and denied: "It is false that ..."."""
    if (
        not _VERB.search(key)
        and key.count(" ") < _SENTENCE_TERMS
        and (key.isascii() or len(key) < 7)
    ):
        return ""
    return "negated" if opposites.denies_quote(reply, span) else ""


def find_phrase(key: str, reply: Reply, is_item: bool = False) -> Iterator[Candidate]:
    """One candidate, if the reply has enough of the terms. A list's item must be in one clause."""
    reference = key.lower()
    clauses = CLAUSE_BREAK.split(reference)
    words = [(word, number) for number, clause in enumerate(clauses) for word in _words(clause)]
    wanted = [pair for pair in words if pair[0] not in FUNCTION_WORDS and pair[0] not in NEGATIONS]
    wanted = wanted[:_MOST_TERMS] + [("a", len(clauses) - 1)] * key.endswith(" A")
    # Words of the question are no evidence, and a kind of thing may go unsaid.
    telling = [w for w, _ in wanted if not reply.asked(w) and w not in KINDS_OF_THING]
    may_match = _may_have_enough(telling, len(wanted), reply)
    mentions = {word: _mentions(word, reply) for word, _ in wanted if may_match}
    if not any(mentions.values()):
        return
    start, end = _best_part(mentions, reply, CLAUSE_BREAK if is_item else _SENTENCE_END)
    terms = []
    for word, clause in wanted:
        near = [span for span in mentions[word] if start <= span[0] < end]
        terms.append(
            Term(word, clause, next(iter(near or ([] if is_item else mentions[word])), None))
        )

    needed = [term for term in terms if term.word in telling] or terms
    found = [term.span for term in needed if term.span]
    missing = sum(term.span is None for term in terms)
    is_passage = len(terms) > _PASSAGE_TERMS and missing > 2
    if not found or len(found) < (_ENOUGH_OF_PASSAGE if is_passage else _ENOUGH) * len(needed):
        return
    is_sentence = len(terms) >= _SENTENCE_TERMS or bool(_VERB.search(reference))
    passage = reply.lower[start:end]
    fault = ""
    if opposites.is_negated(clauses, terms, reply, is_sentence):
        fault = "negated"
    elif opposites.has_antonym(reference, terms, passage):
        fault = "opposite word"
    elif any(not term.span and _is_decisive(term.word) for term in needed):
        fault = "a deciding word is missing"
    elif is_passage:
        pass
    elif opposites.replaces_a_word(reference, terms, reply, is_sentence):
        fault = "another word in its place"
    elif opposites.swaps_roles(reference, [word for word, _ in words], passage):
        fault = "words change places"
    elif len(terms) == 1 and not stands_alone(reply, found[0]):
        fault = "part of a longer word"
    doubt = "the reply words it differently" if missing or is_sentence else ""
    if not is_sentence and NEGATIONS.isdisjoint(word for word, _ in words):
        start, end = found[0]
    yield Candidate((start, end), "most words", fault, doubt)


def _may_have_enough(telling: list[str], terms: int, reply: Reply) -> bool:
    """Most replies lack too many, which shows before the slow search for numbers in other forms."""
    least = _ENOUGH_OF_PASSAGE if terms > _PASSAGE_TERMS else _ENOUGH
    return sum(bool(_is_number(w) or reply.mentions(w)) for w in telling) >= least * len(telling)


@lru_cache(maxsize=4096)
def terms_of(key: str) -> list[str]:
    """The words that carry meaning, in lower case."""
    return [word for word in _words(key.lower()) if word not in FUNCTION_WORDS]


def _words(clause: str) -> Iterator[str]:
    for found in _WORD.finditer(_CONTRACTION.sub(" not", clause)):
        for word in segment(found[0]) if found[1] else [found[0]]:
            # The dictionary holds compounds, such as 价格下降, whose halves may be changed apart.
            yield from (word[:2], word[2:]) if found[1] and len(word) == 4 else (word,)


def _mentions(word: str, reply: Reply) -> list[Span]:
    spans = reply.mentions(word)
    if not _is_number(word):
        return spans
    if spans := [s for s in spans if reply.lower[s[0] - 1 : s[0]] not in NUMBER_WORDS]:
        return spans  # 三天 is not in 十三天.
    from evalkeel.reading.short.values import number_mentions  # Slow to load.

    return number_mentions(word, reply)


def _best_part(mentions: dict[str, list[Span]], reply: Reply, breaks: re.Pattern[str]) -> Span:
    """The first sentence, or clause, that has the most of the terms."""
    edges = [0, *(found.end() for found in breaks.finditer(reply.text)), len(reply.text)]
    held = Counter(
        part for spans in mentions.values() for part in {bisect_right(edges, s) for s, _ in spans}
    )
    best = max(sorted(held), key=held.__getitem__)
    return edges[best - 1], edges[best]


def _is_number(word: str) -> bool:
    return (
        word[0].isdigit()
        or word in NUMBER_WORDS
        or (word[0] in NUMBER_WORDS and word[-1] in "个天年月周日次元")
    )


def _is_decisive(word: str) -> bool:
    """Without it the reply says something else, however much of the rest it has."""
    is_label = len(word) == 1 and word.isascii()
    return is_label or _is_number(word) or word in QUALIFIERS or word in DIRECTIONS
