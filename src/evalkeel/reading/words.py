"""Whole words, their stems, and sentences. In Chinese, any place is a word's edge."""

import re
from collections.abc import Iterator
from functools import lru_cache

from evalkeel.base.language import HAN

FIRST_UNSPACED = "\u2e80"
LONGEST_SENTENCE = 600

_NUMBER_START = re.compile(r"(?:\d[.,]|(?<![\w%年月日点-])-)\Z", re.ASCII)
_GROUP = re.compile(r"\d{3}(?!\d)")
_MORE_DIGITS = re.compile(r"\.\d|,\d{3}(?!\d)")
_MORE_WORD = re.compile(r"'t\b|\+\+|#(?!\w)")

# Each with the fewest letters that it may leave.
_ENDINGS = {"ing": 4, "ed": 4, "ion": 7, "al": 7, "e": 7, "ism": 8, "ic": 9, "er": 9, "y": 7}
_SPELLINGS = {"our": "or", "ise": "ize", "tre": "ter", "ph": "f", "ae": "e", "nium": "num"}
_SPELLING = re.compile(f"(?<=...)(?:{'|'.join(_SPELLINGS)})")
_TERM = re.compile(rf"[a-z]+|\d+|[{HAN}]")
_EMPTY_WORDS = "a an the is are was were be do does did of to in on how what many much it"
_EMPTY_TERMS = frozenset([*_EMPTY_WORDS.split(), *"的了是为吗呢多少几请问什么哪"])

# A full stop after an abbreviation, as in "Jan. 5" or "approx. 12", ends nothing.
_SHORT_WORDS = "jan feb mar apr jun jul aug sep sept oct nov dec approx mr mrs dr vs e.g i.e"
_NOT_SHORT = "".join(rf"(?<!\b(?i:{re.escape(word)})\.)" for word in _SHORT_WORDS.split())
_END = re.compile(rf"[\n。!?.](?:(?<![.!])|(?<=[^\\]!)(?![}}/)$]| ?[-+=\\/])|(?=\s){_NOT_SHORT})")

_ITEM_END = re.compile(r"/| \| |[、;；\n]|,(?!\d)")
_LOWER_WORD = re.compile(r"(?<!\S)[a-z][a-z']*\b")
_LONG_WORD = re.compile(rf"(?<!\S)[^\W\d_{HAN}]{{2,}}")
_GRAMMAR = {"a", "an", "the", "of", "to", "in", "on", "at", "for", "by", "with", "from", "it"}
_VERB = re.compile(
    r"\w (?:is|are|was|were|has|have|had|can|cannot|will|must|should|does|did|\w+n't) [a-z\d]"
)
_HAN_CHARACTER = re.compile(f"[{HAN}]")
_HAN_CLAUSE = re.compile(
    r"可以|不[能会可得支是]|需要|必须|应[当该]|支持|(?<![员大社议学协工峰商运])会(?![议计员主社]).."
    r"|(?<!大)将(?![军领])..|(?<![自理])由..|[^，、]{6}，[^，、]{6}"
)


def is_sentence(text: str) -> bool:
    """Whether a reference makes a claim, rather than name a thing, a title or a list of them."""
    item = max(_ITEM_END.split(text), key=len)
    if (characters := len(_HAN_CHARACTER.findall(item))) >= 8:
        return characters > 30 or bool(_HAN_CLAUSE.search(item))
    words = _LOWER_WORD.findall(item)  # A title's words have capitals.
    if len(words) >= 3 and item.count(" ") >= 4 and _VERB.search(item) and text[0].isupper():
        return True
    is_prose = not _GRAMMAR.isdisjoint(words)
    return is_prose and len(words) > (12 if text[0].islower() else 5 if text[-1] == "." else 6)


def is_short(sentence: str) -> bool:
    """Whether it has at most 12 words of two letters or more, and at most 30 Chinese characters."""
    return len(_LONG_WORD.findall(sentence)) <= 12 and len(_HAN_CHARACTER.findall(sentence)) <= 30


def is_spaced(character: str) -> bool:
    """Whether this is a letter or digit of a script that puts spaces between words."""
    return character.isalnum() and character < FIRST_UNSPACED


def find_word(word: str, text: str) -> Iterator[int]:
    """Where the word or phrase starts, when it is not part of a longer word or number."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        before, after = text[max(start - 2, 0) : start], text[end : end + 5]
        if not _joins_before(word, before) and not _joins_after(word, after):
            yield start
        start = text.find(word, end)


def has_word(word: str, text: str) -> bool:
    return word in text and next(find_word(word, text), None) is not None


def _joins_before(word: str, before: str) -> bool:
    """As in "0.5", "1,500" and "-5"."""
    if word[0].isdigit() and _NUMBER_START.search(before):
        return not before.endswith(",") or _GROUP.match(word) is not None
    return is_spaced(word[0]) and is_spaced(before[-1:])


def _joins_after(word: str, after: str) -> bool:
    """As in "5.5", "5,000", "can't" and "C++"."""
    more = _MORE_DIGITS if word[-1].isdigit() else _MORE_WORD
    return is_spaced(word[-1]) and (is_spaced(after[:1]) or more.match(after) is not None)


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """The lower-case word without an ending, in one spelling: "colours" meets "colored"."""
    if len(word) > 4 and word.endswith("ies"):
        word = f"{word[:-3]}y"
    elif len(word) > 4 and word.endswith(("sses", "xes", "ches", "shes", "oes")):
        word = word[:-2]
    elif len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "is")):
        word = word[:-1]
    for ending, least in _ENDINGS.items():
        if word.endswith(ending) and len(word) - len(ending) >= least:
            word = word.removesuffix(ending)
            break
    if len(word) > 5 and (word[-1] == word[-2] or word[5:].endswith("an")):  # as in Himalayan
        word = word[:-1]
    return _SPELLING.sub(lambda british: _SPELLINGS[british[0]], word) if len(word) > 4 else word


def term_list(text: str) -> list[str]:
    """English words and Chinese characters that carry meaning."""
    found = _TERM.findall(text.lower())
    return [stem(term) for term in found if term not in _EMPTY_TERMS]


def terms(text: str) -> set[str]:
    return set(term_list(text))


def split_sentences(text: str) -> list[str]:
    """Sentences with their end marks. Of a long text, those at its start and at its end."""
    if len(text) > 8 * LONGEST_SENTENCE:
        text = f"{text[: 2 * LONGEST_SENTENCE]}\n{text[-6 * LONGEST_SENTENCE :]}"
    ends = [end.end() for end in _END.finditer(text)]
    spans = zip([0, *ends], [*ends, len(text)], strict=True)
    return [s[-LONGEST_SENTENCE:] for start, end in spans if (s := text[start:end].strip())]


def first_sentence(text: str) -> str:
    end = _END.search(text, 0, LONGEST_SENTENCE)
    return text[: end.end() if end else LONGEST_SENTENCE]
