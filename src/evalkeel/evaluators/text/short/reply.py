"""Where a reply mentions something, and whether it offers that as its answer."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from evalkeel.base.language import word_at
from evalkeel.evaluators.text.normalising import fold, without_accents
from evalkeel.evaluators.text.short.vocabulary import CHINESE_KINDS, FUNCTION_WORDS
from evalkeel.evaluators.text.words import FIRST_UNSPACED, find_word, is_spaced

Span = tuple[int, int]

LETTERS = rf"[^\W_⁰¹²³⁴-⁹{FIRST_UNSPACED}-\U0010ffff]"
WORD = re.compile(rf"{LETTERS}+(?:[+#]+(?!\w))?")
MAX_MENTIONS = 50
_NEAR = 48
_SHORT_QUESTION = 300
_BARE_REPLY = 40

_DOTTED = re.compile(r"\.(?<=\b[A-Z]\.)(?=[A-Z]\b)")
_SENTENCE_BREAK = re.compile(r"(?<=\w{4})\. |[。\n]")
_CONCLUSION = re.compile(
    r"(?:\banswer\**(?: is\b:?|:)|答案\**[是为:]:?)[\s*]*+"
    r"(?!not?\b|yes\b|that\b|as follows|如下)(.{1,80}?)(?:(?<=\w{3})\. |[。;]|(?<!:)$)",
    re.MULTILINE,
)
_DENIED_BEFORE = re.compile(
    r"(?:(?:\bnot|n't|\bnever|\bneither|\bnor|\bno longer|\brather than|\binstead of|\bunlike)"
    r"(?: (?:be|been|is|was|it|it's|that|think|believe|say|in|at|on|by|from|to|of|the|an?|answer"
    r"|born|made|built|written|year|city|\w+ed|actually|really))* |\bno |\bnon-?"
    r"|(?:不(?:会|可能|应该|认为)?[是在叫为]|不属于|不位于|没有|(?<![南北东西中])非|[不无未])[在由]?"
    r" ?)[\"'*「《]*\Z"
)
_DENIED_AFTER = re.compile(
    r"[\"'*」》]*(?: (?:is|was|are|were|did|does|would|could)(?:n't| not| never)\b(?! only| just)"
    r"| (?:is|was) (?:wrong|incorrect)|年? ?(?:[并绝也]|肯定)?(?:不是|不对|并非|是错|不正确))"
    r"([^,.;。\n]*)"
)
_NEGATIVE = re.compile(r"\b(?:not|never|except|no)\b|n't|不|没有|除")
_VERDICT = re.compile(r"answer|correct|right|\bone\b|答案|正确")
_OR_AFTER = re.compile(r",? ?(?:or |或者?是?|还是)(?:maybe |perhaps )?(\w+)")
_OR_BEFORE = re.compile(r"(\w+),? ?(?: or (?:maybe |perhaps )?|或者?是?|还是)\Z")
_UNSURE = re.compile(r"either|maybe|perhaps|(?:could|might|may) be|not sure|可能|也许|不确定")
_PAIRED_BEFORE = re.compile(r"(?:\b(?:than|or|and) (?:the |an? )?|比|还是|[和与或]|于)\Z")
_PAIRED_AFTER = re.compile(r" (?:or|and) |还是|[和与或]")


def tidy(text: str) -> str:
    """As `fold`, and without accents or the dots inside "U.S."."""
    return _DOTTED.sub("", without_accents(fold(text)))


@lru_cache(maxsize=8192)
def root(word: str) -> str:
    """The lower-case word without a plural or verb ending."""
    if len(word) > 4 and word.endswith("ies"):
        return f"{word[:-3]}y"
    if len(word) > 4 and word.endswith(("sses", "xes", "ches", "shes", "oes")):
        return word[:-2]
    for ending, least in (("ing", 7), ("ed", 6), ("s", 4)):
        if len(word) >= least and word.endswith(ending) and not word.endswith(("ss", "is")):
            return word.removesuffix(ending)
    return word


class Reply:
    """The part of a reply that counts: its conclusion if it marks one, else all of it."""

    def __init__(self, text: str, prompt: str, reference: object) -> None:
        self.text = tidy(text)
        self.lower = self.text.lower()
        self._prompt, self._reference = prompt, reference
        if "answer" in self.lower or "答案" in self.lower:
            for conclusion in list(_CONCLUSION.finditer(self.lower))[-1:]:
                self.text, self.lower = self.text[slice(*conclusion.span(1))], conclusion[1]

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

    def objection(self, span: Span) -> str | None:
        """Why this mention is not the reply's answer, if it is not."""
        start, end = span
        before, after = self.lower[max(start - _NEAR, 0) : start], self.lower[end : end + _NEAR]
        if _DENIED_BEFORE.search(before) or self._denied_after(after):
            return "negated"
        if self._echoes(self.lower[start:end], before, after):
            return "echo of the question"
        return "one of several guesses" if self._hedges(before, after) else None

    def _denied_after(self, after: str) -> bool:
        """ "X is not …" denies X if it is about what was asked, and that was not a negative."""
        if not (denial := _DENIED_AFTER.match(after)) or _NEGATIVE.search(self.question):
            return False
        rest = denial[1]
        words = [word for word in WORD.findall(rest) if word not in FUNCTION_WORDS]
        if not rest.isascii():
            words += [rest[index : index + 2] for index in range(len(rest) - 1)]
        on_topic = any(map(self.asked, words)) or bool(_VERDICT.search(rest))
        return on_topic or not words or not self.question

    def _echoes(self, mention: str, before: str, after: str) -> bool:
        left, found, right = self.question.partition(mention)
        if not found:
            return False
        if _PAIRED_BEFORE.search(before) or _PAIRED_AFTER.match(after):
            return True
        edges = (before.strip()[-3:], after.strip(" ?.。")[:3])
        return any(edges) and edges == (left.strip()[-3:], right.strip(" ?.。")[:3])

    def _hedges(self, before: str, after: str) -> bool:
        around = before + after
        if " or " not in around and "或" not in around and "还是" not in around:
            return False
        rival = _OR_AFTER.match(after) or _OR_BEFORE.search(before)
        if not rival or rival[1] in tidy(str(self._reference)).lower():
            return False
        return len(self.lower) <= _BARE_REPLY or bool(_UNSURE.search(around))


def _spans(word: str, text: str) -> Iterator[Span]:
    if not WORD.fullmatch(word):
        yield from ((start, start + len(word)) for start in find_word(word, text))
        return
    wanted = root(word)
    probe = wanted.removesuffix("y") if len(wanted) > 2 else wanted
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
