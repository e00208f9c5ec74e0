"""Replies that judge or restate the question's claim, in place of a plain yes or no."""

import re

from evalkeel.evaluators.extraction.sentences import (
    GIVES_REASON,
    any_word,
    split_sentences,
    term_list,
    terms,
)

_VERDICT = re.compile(
    r"(?:false|incorrect|wrong|untrue|inaccurate|true|correct|accurate|right"
    r"|正确|对|准确|成立|真|错误?|有误|假)(?:的|命题)?(?= ?(?:$|\W|because|since))"
)
_FALSE_WORDS = ("false", "in", "wrong", "un", "错", "有误", "假")
_CLAIM = r"statement|claim|assertion|proposition|sentence"
_CLAIM_ZH = r"说法|陈述|表述|叙述|命题|观点|判断|论述|描述|结论|句话|句子|[本该此这道]题|你说|^这"
# These end where the verdict's word begins.
_SUBJECT = re.compile(
    rf"(?:(?:{_CLAIM})(?: \"[^\"]*\"| that [^,.]*)?|\bthat|\bthis|^it|\")(?: is|'s)"
    r"(?: \w+ly| indeed| therefore)?(?P<no> not)?(?: \w+ly)? \"?$"
)
_SUBJECT_ZH = re.compile(
    rf"(?:(?:{_CLAIM_ZH})(?:\"[^\"]*\"|[^,。不否部非\"]{{0,10}}?)[是为]?:?|(?:^|[^否不,:]),?是)"
    r"(?P<no>(?:并?不|并非)(?:是|太|够)?)?(?:完全|绝对|基本)?\"?$"
)
_DOUBTS = re.compile(r"don't think|do not think|不认为|不能说")
_UNDECIDED = any_word(
    "whether|if|to determine|to check|to see|depends|not sure|cannot say|cannot tell|may|might"
    "|partly|partially|true or false",
    "是否|是不是|如果|假设|取决于|不一定|不确定|无法确定|无法判断|可能|还是|吗",
)
_NEGATION = any_word("not|never|cannot|no(?! doubt)", r"n't|不(?![同断仅过少])|没|并非|无法|无需")
_QUESTION_FRAME = re.compile(
    r"true or false|yes or no|is it true that|\b(?:can|will|has|have|number)\b|判断题?|请|是否|能否"
    r"|(.)[不没](?=\1)|对错|正误|(?:以下|下列|上述|该|这个|这种)说法|正确|对吗",
    re.IGNORECASE,
)
_CONTRAST = any_word("but|although|though", "但|虽然|而是")
_EMPHASIS = terms(
    "indeed really definitely certainly can will has have number 确实属于也都就会能可以"
)
_LONGEST_ECHO = 6
# A reply that denies the claim may reword more of it: one changed word can undo an affirmation.
_SHARE_TO_AFFIRM, _SHARE_TO_DENY = 0.9, 0.7


def is_undecided(sentence: str) -> bool:
    return _UNDECIDED.search(sentence) is not None


def judgement(sentence: str) -> bool | None:
    """The verdict in "The statement is false" or 这个说法是正确的."""
    lower = sentence.lower()
    for word in _VERDICT.finditer(lower):
        pattern = _SUBJECT if word[0].isascii() else _SUBJECT_ZH
        subject = pattern.search(lower, 0, word.start())
        if subject and not is_undecided(lower[: word.end() + 9]):
            denials = (word[0].startswith(_FALSE_WORDS), subject["no"], _DOUBTS.search(lower))
            return sum(map(bool, denials)) % 2 == 0
    return None


def restatement(sentences: list[str], question: str) -> bool | None:
    """Asked whether 9 is prime, a reply may repeat the claim, with or without a "not"."""
    asked = [_QUESTION_FRAME.sub("", sentence) for sentence in split_sentences(question)]
    asked = [sentence for sentence in asked if len(terms(sentence)) > 1]
    if not asked:
        return None
    claim = next((s for s in reversed(asked) if s.endswith("?")), max(asked, key=len))
    if (value := _echoed_verb(sentences[0], claim)) is not None:
        return value
    wanted = terms(_NEGATION.sub("", claim))
    for sentence in sentences:
        if len(wanted & terms(sentence)) < _SHARE_TO_DENY * len(wanted) or is_undecided(sentence):
            continue
        main = GIVES_REASON.split(sentence)[0] or sentence
        clauses = re.split("[,;]", main)
        # Across a "but", a "not" may belong to either side.
        for part in (*reversed(clauses), "" if _CONTRAST.search(main) else main):
            agrees = _is_negative(part) == _is_negative(claim)
            share = _SHARE_TO_AFFIRM if agrees else _SHARE_TO_DENY
            if wanted and len(wanted & terms(part)) >= share * len(wanted):
                return None if agrees and _is_qualified(part, wanted) else agrees
    return None


def _echoed_verb(sentence: str, claim: str) -> bool | None:
    """Asked 这样做违法吗, a reply may open with 违法 or 不违法."""
    clause = re.split("[,。!]", sentence)[0]
    verb = _NEGATION.sub("", clause).removeprefix("当然").removeprefix("是").removesuffix("的")
    if clause.isascii() or not 1 < len(verb) <= _LONGEST_ECHO or verb not in claim[2:]:
        return None
    return not _is_negative(clause)


def _is_qualified(text: str, claim: set[str]) -> bool:
    """Whether other words stand among the claim's, as "dwarf" does in "Pluto is a dwarf planet"."""
    words = term_list(_NEGATION.sub("", text))
    places = [place for place, word in enumerate(words) if word in claim]
    inserted = set(words[min(places, default=0) : max(places, default=0)]) - claim - _EMPHASIS
    return len(inserted) > len(claim) // 4


def _is_negative(text: str) -> bool:
    return len(_NEGATION.findall(text)) % 2 == 1
