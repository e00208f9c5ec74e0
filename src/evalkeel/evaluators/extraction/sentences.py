"""The sentences of a reply, and the words that say what part each one plays."""

import re

LONGEST_SENTENCE = 600
HAN = "\u4e00-\u9fff"

# A full stop after an abbreviation, as in "Jan. 5" or "approx. 12", ends nothing.
_SHORT_WORDS = "jan feb mar apr jun jul aug sep sept oct nov dec approx mr mrs dr vs e.g i.e"
_NOT_SHORT = "".join(rf"(?<!\b(?i:{re.escape(word)})\.)" for word in _SHORT_WORDS.split())
_END = re.compile(rf"[\n。!?.](?:(?<![.!])|(?<=[^\\]!)(?![}}/)$]| ?[-+=\\/])|(?=\s){_NOT_SHORT})")


def any_word(english: str, chinese: str) -> re.Pattern[str]:
    """Whole English words, with or without a capital, or Chinese ones.

    Each alternative starts with a plain letter, since `re` can then skip ahead to those letters:
    that is several times as fast as a pattern that starts with \\b or ignores case.
    """
    words = [
        (first, word[1:]) for word in english.split("|") for first in (word[0], word[0].upper())
    ]
    return re.compile("|".join([*(rf"{a}(?<![A-Za-z].){b}\b" for a, b in words), chinese]))


CONCLUDES = any_word(
    "therefore|thus|hence|so|in conclusion|in summary|in total|in short|overall|altogether",
    "所以|因此|综上|故(?![事宫障意乡])|可见|总之|总的来说|由此|最终",
)
GIVES_REASON = any_word(
    "because|since|given that|as there|as it|as the|as they|which is|which means|which was",
    "因为|由于|其中|原因是",
)
REMARKS = re.compile(
    r"[,;] ?(?:这|如果|若|也就是|相当于|比|而(?!是)|其次|while |whereas |although "
    r"|compared|followed by|(?:up|down) from)"
)
ASKS_WHEN = re.compile(
    r"(?i:(?:what|which) year|\bwhen (?:did|was|were|is|does|do|will)\b)|哪一?年|何时|什么时候|年份"
)
# What follows these words is not the reply's own view.
UNSURE = any_word(
    "whether|not sure|unsure|don't know|do not know|no idea",
    "是否|是不是|不确定|不知道|不清楚|无法(?:确定|判断)",
)
_TERM = re.compile(rf"[a-z]+|\d+|[{HAN}]")
_EMPTY_WORDS = "a an the is are was were be do does did of to in on how what many much it"
_EMPTY_TERMS = frozenset([*_EMPTY_WORDS.split(), *"的了是为吗呢多少几请问什么哪"])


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


def term_list(text: str) -> list[str]:
    """English words and Chinese characters that carry meaning."""
    found = _TERM.findall(text.lower())
    return [_stem(term) for term in found if term not in _EMPTY_TERMS]


def _stem(term: str) -> str:
    """Enough to make one word of "lands" and "landed", or of "delivery" and "delivered"."""
    if len(term) < 4 or term.isdecimal():
        return term
    return term.removesuffix("s").removesuffix("ed").removesuffix("e")[:7]


def terms(text: str) -> set[str]:
    return set(term_list(text))
