"""A reply can mention the reference without offering it as the answer."""

import re

from evalkeel.reading.lexicon import DOUBTS, FUNCTION_WORDS, NEGATES
from evalkeel.reading.short.reply import WORD, Reply, Span

_NEAR = 48
_BARE_REPLY = 40

# What may stand between a negation and the word that it denies: "not born in", 不可能是.
_LINK = (
    rf"(?: (?:it's|{'|'.join(sorted(word for word in FUNCTION_WORDS if word.isascii()))}|longer"
    r"|think|believe|say|answer|born|made|built|written|year|city|\w+ed|actually|really)\b)*+"
    r"[会能可以应该认为是在叫属位于有由]{0,5} ?[\"'《]*"
)
_REACHES = re.compile(_LINK)
_NEW_CLAUSE = re.compile(r" (?:but|and|so|which|who)\b")
_SET_ASIDE = re.compile(
    r"(?:\b(?:rather than|instead of|(?:\w+er|more \w+) than|unlike|nothing|non-?"
    r"|(?:many|some|most)(?: people)? (?:\w+ly )?(?:think|believe|assume))"
    rf"|(?<![南北东西中])非|[无未]|[误人]以为){_LINK}\Z"
)
_CONCEDED = re.compile(r"(?:\b(?:al)?though (?:the )?|虽然|尽管)\Z")
_ANOTHER_FOLLOWS = re.compile(r"[^,.。]*, ?(?:the \w+(?: \w+)? (?:is|was) |但[^,。它其]{1,8}是)")
_DENIED_AFTER = re.compile(
    r"[\"'》]*(?: (?:is|was|are|were|did|does|would|could)(?:n't| not| never)\b(?! only| just)"
    r"| (?:is|was) (?:wrong|incorrect)"
    r"|年? ?(?:[并绝也是]|肯定)?(?:不是|不对|并非|是错|不正确|不可|不行))"
    r"([^,.;。\n]*)"
)
_RETRACTED = re.compile(
    r"\? ?(?:no\b|不)|,? ?(?:but (?:it(?: is|'s| was) actually|actually it|in fact it)"
    r"|but (?:that|this)(?: is|'s) (?:wrong|false|not true)|但?(?:其实|实际上)是)"
)
_VERDICT = re.compile(r"answer|correct|right|\bone\b|答案|正确|^[以的]*$")

_PAIRED_BEFORE = re.compile(
    r"(?:\b(?:than|or|and) (?:the |an? )?|还是|[比和与或]|[大小高低多少早晚长短快慢]于)\Z"
)
_PAIRED_AFTER = re.compile(r" (?:or|and) |还是|[和与或]")

_BARE_LIST = re.compile(r"(?:[A-Z]\w+(?: [A-Z]\w+)?, |\w{1,6}[、/]){3,30}\w+(?: [A-Z]\w+)?[.。]?")
_OR = r"(?: or (?:maybe |perhaps )?|或者?是?|还是)"
_RIVAL_AFTER = re.compile(rf",?{_OR}(\w+)")
_RIVAL_BEFORE = re.compile(rf"(\w+),?{_OR}\Z")
_HEDGES = re.compile(r"either|maybe|perhaps|(?:could|might|may) be|可能|也许")


def mark(reply: Reply, span: Span) -> str:
    """Why this mention is not the reply's answer. Empty if it is."""
    start, end = span
    before, after = reply.lower[max(start - _NEAR, 0) : start], reply.lower[end : end + _NEAR]
    if _governs(NEGATES, before) or _RETRACTED.match(after) or _denied_after(reply, after):
        return "negated"
    if _SET_ASIDE.search(before) or (_CONCEDED.search(before) and _ANOTHER_FOLLOWS.match(after)):
        return "set against the answer"
    if _echoes(reply.question, reply.lower[start:end], before, after):
        return "echo of the question"
    if _governs(DOUBTS, before) or _is_guess(reply, before, after):
        return "one of several guesses"
    return ""


def _governs(words: re.Pattern[str], before: str) -> bool:
    """Whether one of the words stands right before the mention, or is linked to it."""
    links = (before[found.end() :] for found in words.finditer(before))
    return any(_REACHES.fullmatch(link) and not _NEW_CLAUSE.search(link) for link in links)


def _denied_after(reply: Reply, after: str) -> bool:
    """A following "is not" denies if it is about what was asked, and that was not a negative."""
    if not (denial := _DENIED_AFTER.match(after)) or NEGATES.search(reply.question):
        return False
    rest = denial[1]
    words = [word for word in WORD.findall(rest) if word not in FUNCTION_WORDS]
    if not rest.isascii():
        words += [rest[index : index + 2] for index in range(len(rest) - 1)]
    return (
        not (words and reply.question)
        or any(map(reply.asked, words))
        or bool(_VERDICT.search(rest))
    )


def _echoes(question: str, mention: str, before: str, after: str) -> bool:
    """A word of the question, set against another or between the same neighbours as there."""
    if not mention or mention not in question:
        return False
    if _PAIRED_BEFORE.search(before) or _PAIRED_AFTER.match(after):
        return True
    left, _, right = question.partition(mention)
    neighbours = _neighbours(before, after)
    return any(neighbours) and neighbours == _neighbours(left, right)


def _neighbours(before: str, after: str) -> tuple[str, str]:
    return before.strip()[-3:], after.strip(" ?.。")[:3]


def _is_guess(reply: Reply, before: str, after: str) -> bool:
    if _BARE_LIST.fullmatch(reply.text) and set(",、/").isdisjoint(reply.expected):
        return True
    around = before + after
    if " or " not in around and "或" not in around and "还是" not in around:
        return False
    rival = _RIVAL_AFTER.match(after) or _RIVAL_BEFORE.search(before)
    if not rival or rival[1] in reply.expected:
        return False
    return len(reply.lower) <= _BARE_REPLY or bool(_HEDGES.search(around) or DOUBTS.search(around))
