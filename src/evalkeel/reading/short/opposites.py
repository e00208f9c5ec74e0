"""A reply can have most of a reference's words and say the opposite."""

import re
from bisect import bisect_right
from collections import Counter
from itertools import combinations, pairwise
from typing import NamedTuple

from evalkeel.base.language import HAN
from evalkeel.reading.lexicon import FUNCTION_WORDS, NEGATES, word_set
from evalkeel.reading.short.reply import WORD, Reply, Span, spans_of

CLAUSE_BREAK = re.compile(
    r"[;:!?。\n]|[,.](?!\d)| (?:and|but|because|if|unless|when|while|which|whereas) "
    r"|但|而(?![是非])"
)
_NEAR = 24
_MOST_WORDS_IN_SWAP = 40

# Words that deny without a "not". A reply must agree with the reference on these too.
_DENIES = re.compile(
    r"\b(?:without|non|none|nobody|nothing|unable|impossible|false|untrue|rarely|seldom|hardly"
    r"|fail(?:s|ed)? to|prohibited|forbidden|banned|refus\w+|denie[ds]|except)\b"
    r"|无(?![法需论])|未(?!来)|(?<![并而除南北东西中])非(?![常洲])|[禁严]止|严禁|拒绝|勿|除了|除外"
)
# Two sides to a line. Chinese ones are mostly single characters, which many words are made of.
_ANTONYMS = """before earlier prior/after later
    above over/below under
    more most higher high maximum/less fewer least lower low minimum
    larger greater longer/smaller shorter
    increase rise rose raise grow gain up/decrease fall fell reduce drop decline lose down
    all every always 全部 所有/some sometimes 部分
    faster/slower
    inside internal/outside external
    allowed permitted accepted approved/rejected refused denied
    required mandatory must/optional
    included/excluded
    positive/negative
    win won/lose lost
    open/closed
    buyer customer/seller merchant
    前/后
    上 升 涨 高 增 加 多 大 长/下 降 跌 低 减 少 小 短
    内/外
    快/慢
    强/弱
    买/卖 商
    正/负 反 逆
    开/关
    免/收 付
    自动/手动
    成功/失败"""
_SIDES = [
    (one, other, {word[:3] for word in one + other})
    for one, other in (map(str.split, line.split("/")) for line in _ANTONYMS.splitlines())
]
_NEGATIVE_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")
DIRECTIONS = word_set("before after above below over under without only except 前 后 内 外")
"""Small words that a reply cannot leave out."""

_SYMMETRIC = word_set("a an the and or is are was were be 的 了 是 为 和 与 及 或")
_PASSIVE = re.compile(r"\bby\b|被")
_NEIGHBOUR = re.compile(rf"[{HAN}]|{WORD.pattern}|\S")


class Term(NamedTuple):
    """A word of the reference, and where the reply has it."""

    word: str
    clause: int
    span: Span | None


def is_negated(clauses: list[str], terms: list[Term], reply: Reply, whole_clause: bool) -> bool:
    """Whether a clause of the reference, and the reply's most similar one, differ in negation."""
    breaks = [0, *(found.end() for found in CLAUSE_BREAK.finditer(reply.lower)), len(reply.lower)]
    words: dict[int, set[str]] = {}
    for term in terms:
        words.setdefault(term.clause, set()).add(term.word)
    for number, wanted in words.items():
        held: dict[int, dict[str, Span]] = {}
        for word in wanted:
            for span in reply.mentions(word):
                held.setdefault(bisect_right(breaks, span[0]), {}).setdefault(word, span)
        best = max(sorted(held), key=lambda index: len(held[index]), default=0)
        expected = negations(clauses[number])
        if 2 * len(held.get(best, ())) <= len(wanted) - (len(words) == 1):
            if any(expected) and len(words) == 1:
                return True
            continue
        start, end = breaks[best - 1], breaks[best]
        if not (whole_clause or any(expected)):
            start, end = min(held[best].values())[0], max(held[best].values())[1]
        if negations(reply.lower[start:end]) != expected:
            return True
    return False


def negations(text: str) -> tuple[int, int]:
    return len(NEGATES.findall(text)), len(_DENIES.findall(text))


def has_antonym(reference: str, terms: list[Term], passage: str) -> bool:
    """Whether the passage lacks a word of the reference, and has its opposite."""

    def has(text: str, side: list[str]) -> bool:
        return any(word[:3] in text and any(spans_of(word, text)) for word in side)

    starts = {word[:3] for word in WORD.findall(reference)}
    for one, other, their_starts in _SIDES:
        if reference.isascii() and starts.isdisjoint(their_starts):
            continue
        wanted = has(reference, one), has(reference, other)
        if wanted[0] != wanted[1] and (has(passage, other), has(passage, one)) == wanted:
            return True
    for word in (term.word for term in terms if not term.span and term.word.isascii()):
        forms = [prefix + word for prefix in _NEGATIVE_PREFIXES]
        forms += [word.removeprefix(prefix) for prefix in _NEGATIVE_PREFIXES]
        if has(passage, [form for form in forms if len(form) > 3 and form != word]):
            return True
    return False


def replaces_a_word(reference: str, terms: list[Term], reply: Reply, is_sentence: bool) -> bool:
    """ "White blood cells" has most of "red blood cells", with another word in the place of one."""
    for first, second in pairwise(terms):
        if first.clause != second.clause or not (first.span or second.span):
            continue
        if is_sentence and first.span and second.span:
            continue
        sides = []
        if first.span:
            sides.append(_NEIGHBOUR.findall(reply.lower, first.span[1], first.span[1] + _NEAR))
        if second.span:
            start = second.span[0]
            sides.append(_NEIGHBOUR.findall(reply.lower, max(start - _NEAR, 0), start)[::-1])
        # "Leydig cell tumor" only adds a word to "Leydig tumor".
        is_added = len(sides) == 2 and sides[0][:1] == sides[1][:1]
        if not is_added and all(_is_foreign(side, reference, is_sentence) for side in sides):
            return True
    return False


def _is_foreign(neighbours: list[str], reference: str, past_small_words: bool) -> bool:
    words = (word for word in neighbours if not (past_small_words and word in FUNCTION_WORDS))
    word = next(words, "")
    if past_small_words and not word.isascii() and word in reference:
        word = next(words, "")  # 买家 ends as 卖家 does.
    return word.isalnum() and word not in FUNCTION_WORDS and not any(spans_of(word, reference))


def swaps_roles(reference: str, words: list[str], passage: str) -> bool:
    """Whether two words have changed places around a third, as in "man bites dog".

    The passive turns that round: "a dog is bitten by a man" is in the other order, and agrees.
    """
    once = [word for word, count in Counter(words).items() if count == 1 and word not in _SYMMETRIC]
    found = ((word, list(spans_of(word, passage))) for word in once[:_MOST_WORDS_IN_SWAP])
    places = [(word, spans[0][0]) for word, spans in found if len(spans) == 1]
    swapped = any(
        a > b > c and (FUNCTION_WORDS.isdisjoint((first, last)) or {first, last} == {"from", "to"})
        for (first, a), (_, b), (last, c) in combinations(places, 3)
    )
    inner = [place for word, place in places if word not in FUNCTION_WORDS]
    if len(inner) < 3:
        return swapped
    is_passive = bool(_PASSIVE.search(passage, min(inner), max(inner)))
    if is_passive == bool(_PASSIVE.search(reference, 1)):
        return swapped
    return inner == sorted(inner)


def denies_quote(reply: Reply, span: Span) -> bool:
    """Whether the clause around a sentence that is repeated word for word adds a negation."""
    start, end = span
    before = CLAUSE_BREAK.split(reply.lower[max(start - 2 * _NEAR, 0) : start])[-1]
    after = CLAUSE_BREAK.split(reply.lower[end : end + _NEAR])[0]
    return any(negations(f"{before} {after.replace('without', '')}"))
