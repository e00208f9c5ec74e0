"""A reply made ready for searching, and where it mentions a word."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from evalkeel.base.language import simplified, word_at
from evalkeel.evaluators.text.short.vocabulary import CHINESE_KINDS
from evalkeel.reading.normalising import fold, without_accents, without_markup
from evalkeel.reading.words import FIRST_UNSPACED, find_word, is_spaced

Span = tuple[int, int]

LETTERS = rf"[^\W_⁰¹²³⁴-⁹{FIRST_UNSPACED}-\U0010ffff]"
WORD = re.compile(rf"{LETTERS}+(?:[+#]+(?!\w))?")
MAX_MENTIONS = 50
_SHORT_QUESTION = 300

# Each with the fewest letters that it may leave.
_ENDINGS = {"ing": 4, "ed": 4, "ion": 7, "al": 7, "e": 7, "ism": 8, "ic": 9, "er": 9, "y": 9}
_SPELLINGS = {"our": "or", "ise": "ize", "tre": "ter", "ph": "f", "ae": "e", "nium": "num"}
_SPELLING = re.compile(f"(?<=...)(?:{'|'.join(_SPELLINGS)})")
_PROBE = 3
_SUBSCRIPT = re.compile(r"_\{?(\d+)\}?")

_DOTTED = re.compile(r"\.(?<=\b[A-Z]\.)(?=[A-Z]\b)")
# Search assistants leave the numbers of their sources on words: "wrote Emma12."
_SOURCE_MARK = re.compile(r"\d(?<=[A-Za-z][a-z]{3}\d)\d{0,2}(?=[.,](?!\w)| [a-z])")
_SENTENCE_BREAK = re.compile(r"(?<=\w{3})\. |[。\n]")
_CONCLUSION = re.compile(
    r"(?:\banswer(?<!this answer)(?<!if the answer)(?<!hope the answer)"
    r"\**(?: is\b:?|:)|答案(?<!这个答案)\**[是为:]:?)[\s*]*+"
    r"(?!(?:not?|yes|that|this|it|as|correct|\w{1,30}ed (?:on|in|by|to))\b"
    r"|如下|正确|肯定|[这该它])"
    r"(.{1,30}?)(?:(?<=\w{3})\. |[。;]|(?<!:)$)",
    re.MULTILINE,
)


def tidy(text: str) -> str:
    """As `fold`, in Simplified characters, without LaTeX, accents or the dots inside "U.S."."""
    if "\\" in text or ("$" in text and "_" in text):
        text = without_markup(_SUBSCRIPT.sub(r"\1", text))
    return _DOTTED.sub("", without_accents(simplified(fold(text))))


@lru_cache(maxsize=8192)
def root(word: str) -> str:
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


class Reply:
    """The part of a reply that counts: its conclusion if it marks one, else all of it."""

    def __init__(self, text: str, prompt: str, references: str) -> None:
        self._prompt, self._references = prompt, references
        self.text = _SOURCE_MARK.sub(self._unless_expected, tidy(text))
        self.lower = self.text.lower()
        if "answer" in self.lower or "答案" in self.lower:
            for conclusion in list(_CONCLUSION.finditer(self.lower))[-1:]:
                self.text, self.lower = self.text[slice(*conclusion.span(1))], conclusion[1]

    def _unless_expected(self, mark: re.Match[str]) -> str:
        """Keeps the digits of a name such as "Python3" if the reference has them."""
        return mark[0] if mark.string[mark.start() - 1 : mark.end()] in self.expected else ""

    @cached_property
    def expected(self) -> str:
        """All the references as one text, in lower case."""
        return tidy(self._references).lower()

    @cached_property
    def question(self) -> str:
        """In lower case, and without any passage that the answer may rightly quote."""
        prompt = tidy(self._prompt[-_SHORT_QUESTION:]).lower()
        if "?" not in prompt:
            return prompt.rpartition("\n")[2] if len(self._prompt) <= _SHORT_QUESTION else ""
        prompt = prompt[: prompt.rfind("?")]
        return _SENTENCE_BREAK.split(prompt)[-1]

    def asked(self, word: str) -> bool:
        return word[:3] in self.question and next(_spans(word, self.question), None) is not None

    def mentions(self, word: str) -> list[Span]:
        """Where the lower-case word stands, in any of its forms."""
        return list(islice(_spans(word, self.lower), MAX_MENTIONS))

    def stands_alone(self, span: Span) -> bool:
        """False for a short Chinese word inside a longer one, such as 印度 in 印度尼西亚."""
        start, end = span
        offset = max(start - 6, 0)
        window = self.lower[offset : end + 6]
        neighbours = self.lower[max(start - 1, 0) : start] + self.lower[end : end + 1]
        if end - start > 3 or not any(c.isalpha() and not is_spaced(c) for c in neighbours):
            return True
        before = start - offset - word_at(window, start - offset)[0]
        after = window[end - offset : word_at(window, end - offset - 1)[1]]
        return (before == 0 or (before > 1 and end - start > 1)) and after in ("", *CHINESE_KINDS)


def _spans(word: str, text: str) -> Iterator[Span]:
    if not WORD.fullmatch(word):
        yield from ((start, start + len(word)) for start in find_word(word, text))
        return
    wanted = root(word)
    probe = word[:_PROBE]
    start = text.find(probe)
    while start >= 0:
        end = start + len(probe)
        if not (start and WORD.match(text, start - 1, start)) and (
            found := WORD.match(text, start)
        ):
            end = max(end, found.end())
            if root(found[0]) == wanted:
                yield found.span()
        start = text.find(probe, end)
