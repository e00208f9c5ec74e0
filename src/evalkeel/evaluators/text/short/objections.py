"""A reply can mention the reference without offering it as the answer."""

import re

from evalkeel.evaluators.text.short.reply import WORD, Reply, Span
from evalkeel.evaluators.text.short.vocabulary import FUNCTION_WORDS

_NEAR = 48
_BARE_REPLY = 40

_DENIED_BEFORE = re.compile(
    r"(?:(?:\b(?:not|cannot|never|neither|nor|no longer|rather than|instead of|unlike)|n't)"
    r"(?: (?:be|been|is|was|it|it's|that|think|believe|say|in|at|on|by|from|to|of|the|an?|answer"
    r"|born|made|built|written|year|city|\w+ed|actually|really))* |\bno |\bnon-?"
    r"|(?:不(?:会|可能|应该|认为)?[是在叫为]|不属于|不位于|没有|(?<![南北东西中])非|[不无未])"
    r"[在由]? ?)[\"'*「《]*\Z"
)
# Named only to be set against the answer.
_CONTRASTED_BEFORE = re.compile(
    r"(?:\b(?:nothing|(?:know|sure|say) (?:whether|if)(?: it(?:'s| is| was))?"
    r"|(?:many|some|most)(?: people)? (?:\w+ly )?(?:think|believe|assume)(?: that)?"
    r" it(?:'s| is| was)) (?:the )?|(?:误|人)以为是)[\"'*]*\Z"
)
_CONCEDED_BEFORE = re.compile(r"(?:\b(?:al)?though (?:the )?|虽然|尽管)\**\Z")
_ANOTHER_AFTER = re.compile(r"[^,.。]*, ?(?:the \w+(?: \w+)? (?:is|was) |但[^,。它其]{1,8}是)")
_DENIED_AFTER = re.compile(
    r"[\"'*」》]*(?: (?:is|was|are|were|did|does|would|could)(?:n't| not| never)\b(?! only| just)"
    r"| (?:is|was) (?:wrong|incorrect)|年? ?(?:[并绝也]|肯定)?(?:不是|不对|并非|是错|不正确))"
    r"([^,.;。\n]*)"
)
_RETRACTED = re.compile(
    r"\? ?(?:no\b|不)|,? ?(?:but (?:it(?: is|'s| was) actually|actually it|in fact it)"
    r"|但?(?:其实|实际上)是)"
)
_NEGATIVE = re.compile(r"\b(?:not|never|except|no)\b|n't|不|没有|除")
_VERDICT = re.compile(r"answer|correct|right|\bone\b|答案|正确")

_PAIRED_BEFORE = re.compile(
    r"(?:\b(?:than|or|and) (?:the |an? )?|还是|[比和与或]|[大小高低多少早晚长短快慢]于)\Z"
)
_PAIRED_AFTER = re.compile(r" (?:or|and) |还是|[和与或]")

_BARE_LIST = re.compile(r"(?:[A-Z]\w+(?: [A-Z]\w+)?, |\w{1,6}[、/]){3,30}\w+(?: [A-Z]\w+)?[.。]?")
_OR_AFTER = re.compile(r",? ?(?:or |或者?是?|还是)(?:maybe |perhaps )?(\w+)")
_OR_BEFORE = re.compile(r"(\w+),? ?(?: or (?:maybe |perhaps )?|或者?是?|还是)\Z")
_UNSURE = re.compile(r"either|maybe|perhaps|(?:could|might|may) be|not sure|可能|也许|不确定")


def objection(reply: Reply, span: Span) -> str | None:
    """Why this mention is not the reply's answer, if it is not."""
    start, end = span
    before, after = reply.lower[max(start - _NEAR, 0) : start], reply.lower[end : end + _NEAR]
    if _DENIED_BEFORE.search(before) or _RETRACTED.match(after) or _denied_after(reply, after):
        return "negated"
    if _CONTRASTED_BEFORE.search(before) or (
        _CONCEDED_BEFORE.search(before) and _ANOTHER_AFTER.match(after)
    ):
        return "set against the answer"
    if _echoes(reply.question, reply.lower[start:end], before, after):
        return "echo of the question"
    return "one of several guesses" if _guesses(reply, before, after) else None


def _denied_after(reply: Reply, after: str) -> bool:
    """A following "is not" denies if it is about what was asked, and that was not a negative."""
    if not (denial := _DENIED_AFTER.match(after)) or _NEGATIVE.search(reply.question):
        return False
    rest = denial[1]
    words = [word for word in WORD.findall(rest) if word not in FUNCTION_WORDS]
    if not rest.isascii():
        words += [rest[index : index + 2] for index in range(len(rest) - 1)]
    on_topic = any(map(reply.asked, words)) or bool(_VERDICT.search(rest))
    return on_topic or not words or not reply.question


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


def _guesses(reply: Reply, before: str, after: str) -> bool:
    if _BARE_LIST.fullmatch(reply.text) and set(",、/").isdisjoint(reply.expected):
        return True
    around = before + after
    if " or " not in around and "或" not in around and "还是" not in around:
        return False
    rival = _OR_AFTER.match(after) or _OR_BEFORE.search(before)
    if not rival or rival[1] in reply.expected:
        return False
    return len(reply.lower) <= _BARE_REPLY or bool(_UNSURE.search(around))
