"""The values in one sentence: which of them it asserts, and which it only lists together."""

import re
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from evalkeel.reading.lexicon import CONCLUDES, GIVES_REASON, REMARKS

T = TypeVar("T")


class Mention(NamedTuple, Generic[T]):
    start: int
    end: int
    value: T


_DENIED = re.compile(
    r"(?:\bnot|n't|\bnever|rather than|instead of|(?:more|less|fewer|greater) than|≠"
    r"|不是|不为|不等于|并非|而非|(?<![看找买想达做赚拿])不到|不足|不止|(?<!不)(?:[大小多少高低]于|超过))"
    r"(?: be| equal to| on| in)? ?$|(?:whether it(?: is|'s)|是否[是为]|是不是) ?$",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"(?:If|Suppose|Assuming|如果|假如|假设)[^,=]*,")
_BACKGROUND = re.compile(
    r"(?:(?:after|before|despite) [a-z]+ing|according to|as of|which ha(?:s|ve))(?: [a-z]+)? $"
    r"|原(?:定|计划)[于在]?$"
)
_MAYBE = r"(?:maybe|perhaps|possibly|(?:it )?(?:could|might|may)(?: also)? be|也?可能是?|也许是?)"
ALTERNATIVE = re.compile(
    rf"[^\d,]{{0,12}}?(?:,? ?\(?(?:\bor\b|或者?是?|还是) ?{_MAYBE}?|, ?(?:but )?{_MAYBE}) ?"
    r"| ?(?:to|and|, and|[-~至到、和/]) ?",
    re.IGNORECASE,
)
_RESULT_WORD = re.compile(r"(?:=|\b(?:get|then|leaving)|得到?|等于) ?$")
_COMMA = re.compile(r"[,;] ?| ")
_LIST_END = re.compile(r"\W*$")


def asserted(
    sentence: str, mentions: list[Mention[T]], is_given: Callable[[T], bool]
) -> list[Mention[T]]:
    """Never those that are denied or supposed. Each further test counts only if it leaves some."""
    tests: list[Callable[[Mention[T]], bool]] = [
        lambda m: not is_given(m.value) or _is_result(sentence, m),
        lambda m: sentence.count("(", 0, m.start) <= sentence.count(")", 0, m.start),
        lambda m: not _BACKGROUND.search(sentence, m.start - 32, m.start),
        lambda m: not _in_reason(sentence, m.start),
        lambda m: not REMARKS.search(sentence, kept[0].end, m.start),
    ]
    kept = [m for m in mentions if not _DENIED.search(sentence, m.start - 24, m.start)]
    if condition := _CONDITION.match(sentence):
        kept = [m for m in kept if m.start >= condition.end() or _follows_result_word(sentence, m)]
    for test in tests:
        if len(kept) > 1:
            kept = list(filter(test, kept)) or kept
    return kept


def _is_result(sentence: str, mention: Mention[T]) -> bool:
    word = _follows_result_word(sentence, mention)
    return bool(word and (word[0].startswith("=") or _LIST_END.match(sentence, mention.end)))


def _follows_result_word(sentence: str, mention: Mention[T]) -> re.Match[str] | None:
    return _RESULT_WORD.search(sentence, mention.start - 8, mention.start)


def _in_reason(sentence: str, position: int) -> bool:
    """After "because", and before any "so". A reason that opens the sentence ends at a comma."""
    if not (reason := GIVES_REASON.search(sentence, 0, position)):
        return False
    if reason.start() == 0:
        return "," in sentence[position:]
    return not CONCLUDES.search(sentence, reason.end(), position)


def listed_with(sentence: str, mentions: list[Mention[T]], index: int) -> list[Mention[T]]:
    """The run of alternatives, or the range, that one mention is part of."""

    def joined(left: int) -> bool:
        gap = sentence[mentions[left].end : mentions[left + 1].start]
        if ALTERNATIVE.fullmatch(gap):
            return True
        goes_on = left + 2 < len(mentions) and joined(left + 1)
        ends = _LIST_END.match(sentence, mentions[left + 1].end)
        return bool(_COMMA.fullmatch(gap) and (goes_on or ends))

    first = last = index
    while first > max(index - 8, 0) and joined(first - 1):
        first -= 1
    while last < min(index + 8, len(mentions) - 1) and joined(last):
        last += 1
    return mentions[first : last + 1]
