"""Replies that judge or restate the question's claim, in place of a plain yes or no."""

import re

from evalkeel.reading.lexicon import GIVES_REASON, any_word
from evalkeel.reading.words import split_sentences, term_list, terms

_VERDICT = re.compile(
    r"(?:false|incorrect|wrong|untrue|inaccurate|true|correct|accurate|right"
    r"|a (?:common )?(?:myth|misconception)"
    r"|正确|对|准确|成立|真|错误?|有误|假)(?:的|命题)?(?= ?(?:$|\W|because|since))"
    r"(?! that [^.]*\bbut\b)"
)
_FALSE_WORDS = ("false", "in", "wrong", "un", "a ", "错", "有误", "假")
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
_HEARSAY = re.compile(r"(?i:many|some|people)(?: \w+)? (?:think|believe|say)\b|人[认以]为")
_NEGATION = any_word(
    "not(?! only)|never|cannot|no(?! doubt)", r"n't|不(?![同断仅过少])|没|并非|无法|无需"
)
_QUESTION_FRAME = re.compile(
    r"true or false|yes or no|is it true that"
    r"|\b(?:can|will|has|have|number|following)\b|判断题?|请|是否|能否"
    r"|(.)[不没](?=\1)|对错|正误|(?:以下|下列|上述|该|这个|这种)说法|正确|对吗",
    re.IGNORECASE,
)
_CONTRAST = any_word("but|although|though", "但|虽然|而是")
_EMPHASIS = terms(
    "indeed really definitely certainly can will has have number 确实属于也都就会能可以"
)
_LONGEST_ECHO = 6
# A reply that denies the claim may reword more of it: one changed word can undo an affirmation.
_SHARE_TO_AFFIRM, _SHARE_TO_DENY = 1.0, 0.7
_MODAL = "可以|能够|能|支持|允许|有"
_ASKS_WITH_MODAL = re.compile(rf"(?<![不功性智])(?:{_MODAL})(\w{{2,8}}?)吗?\?")


def is_undecided(sentence: str) -> bool:
    return bool(_UNDECIDED.search(sentence) or _HEARSAY.search(sentence))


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
    for read in (_repeated, _denied_in_short, _with_modal):
        if (value := read(sentences, claim)) is not None:
            return value
    return None


def _repeated(sentences: list[str], claim: str) -> bool | None:
    wanted = terms(_NEGATION.sub("", claim))
    for sentence in sentences:
        if len(wanted & terms(sentence)) < _SHARE_TO_DENY * len(wanted) or is_undecided(sentence):
            continue
        main = GIVES_REASON.split(sentence)[0] or sentence
        # Across a "but", a "not" may belong to either side. Across a comma, the claim's words
        # may be spread over two other claims.
        is_one_claim = not _CONTRAST.search(main) and (
            "," in claim.strip(",") or _is_negative(main)
        )
        for part in (*reversed(re.split("[,;]", main)), main if is_one_claim else ""):
            agrees = _is_negative(part) == _is_negative(claim)
            share = _SHARE_TO_AFFIRM if agrees else _SHARE_TO_DENY
            if wanted and len(wanted & terms(part)) >= share * len(wanted):
                return None if agrees and _is_qualified(part, wanted) else agrees
    return None


def _denied_in_short(sentences: list[str], claim: str) -> bool | None:
    """Asked whether Mars is the largest planet, a reply may say "Mars is not the largest"."""
    wanted = term_list(claim)
    for sentence in [] if _is_negative(claim) else sentences:
        clause = re.split("[,;]", sentence)[0]
        said = term_list(_NEGATION.sub("", clause))
        is_part = len(said) > 1 and said[0] == wanted[0] and set(said) <= set(wanted)
        if is_part and _is_negative(clause) and not is_undecided(sentence):
            return False
    return None


def _with_modal(sentences: list[str], claim: str) -> bool | None:
    """Asked 可以退货吗, a reply may say 不支持退货. One that says both has not settled."""
    if not (asked := _ASKS_WITH_MODAL.search(claim)):
        return None
    allows = re.compile(rf"(?:{_MODAL}|无法)\w{{0,8}}{asked[1]}")
    clauses = [c for s in sentences if not is_undecided(s) for c in re.split("[,;]", s)]
    denials = {_is_negative(clause) for clause in clauses if allows.search(clause)}
    return not denials.pop() if len(denials) == 1 else None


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
