"""Whether a reply says yes or no."""

import re
from functools import lru_cache

from evalkeel.evaluators.extraction.cleaning import plain
from evalkeel.evaluators.extraction.found import Found
from evalkeel.evaluators.extraction.sentences import (
    CONCLUDES,
    GIVES_REASON,
    LONGEST_SENTENCE,
    first_sentence,
    split_sentences,
    terms,
)
from evalkeel.evaluators.extraction.statements import (
    CUES,
    IS,
    IS_ZH,
    SECOND_THOUGHT,
    cue,
    own_part,
    stated,
)

# Chinese answers yes by repeating the question's verb.
_VERBS = "是|对|正确|准确|成立|会|能|可以|需要|属于|存在|同意|相同|一样|符合|行"
_NO = (
    r"no|nope|false|incorrect|wrong|untrue|not (?:true|correct|right|really|at all)"
    r"|(?:absolutely|certainly|definitely|of course) not|[×✗✘❌]"
    rf"|(?:当然|并)?不(?:完全|太|是)?(?:{_VERBS}|可能)|错误?|否定?|假|没有|有误|并非如此|不"
)
_YES = (
    r"yes|yep|yeah|true|correct|right|[√✓✔✅]"
    rf"|(?:完全|当然|基本)?(?:{_VERBS}|有)|没错|真|肯定|确实(?:如此)?|的确(?:如此)?"
)
_WORD = rf"(?:(?P<no>{_NO})|{_YES})[的了]?"
_WRAPPING = r"[\s\"'(\[【{*_#>-]"
_ENDS = (
    r"(?= ?(?:$|[^\w\s]|\n|(?:it|he|she|they|there|you|we|because|since|as|and|or)\b|因为|或|还是))"
)
_LEADING_WORD = re.compile(
    rf"{_WRAPPING}{{0,8}}(?:(?:well|so|clearly|definitely|a|判断|嗯),? ?)??{_WORD}{_ENDS}(?!-\w|\?)",
    re.IGNORECASE,
)
_OTHER_WORD = re.compile(
    rf"[\"'\])】]{{0,2}} ?(?:,? ?(?:or|and|maybe|/|或者?|还是|也|、)|[,.。]) ?[\"'\[(【]{{0,2}}{_WORD}"
    r"(?=[\"'\])】]|$|[.,。:?\n])",
    re.IGNORECASE,
)
_TRAILING_WORD = re.compile(
    rf"(?:^|[,:(]|\bso|\bsay|—|所以|因此|故){_WRAPPING}{{0,3}}{_WORD}[\W_]{{0,4}}$", re.IGNORECASE
)
_TAG = re.compile(r"[\[【](?:(?P<no>no|false|否|错误?)|yes|true|是|对|正确)[\]】]", re.IGNORECASE)
_BETWEEN_TAGS = re.compile(r"[\"' ]*(?:or|/|或者?)[\"' ]*")
_CUES = (
    *CUES,
    cue(
        "stated answer",
        rf"(?:verdict|conclusion|judge?ment){IS}|(?:结论|判断(?:结果)?|回答){IS_ZH}",
    ),
)

_CLAIM = r"statement|claim|assertion|proposition|sentence"
_CLAIM_ZH = r"说法|陈述|表述|叙述|命题|观点|判断|论述|描述|结论|句话|[本该此这]题|你说|^这|^(?=是)"
_JUDGES_CLAIM = re.compile(
    rf"(?:(?:(?:{_CLAIM})(?: \"[^\"]{{1,200}}\"| that [^,.]{{1,200}}?)?|\bthat|\bthis|^it)"
    r"(?: is|'s)(?: \w+ly| indeed| therefore)? "
    rf"|(?:{_CLAIM_ZH})(?:\"[^\"]{{1,200}}\"|[^,。不否部\"]{{0,8}}?)(?:是|为)?)"
    r"\"?(?:(?P<no>false|incorrect|wrong|untrue|inaccurate|not (?:\w+ly )?(?:true|correct|accurate)"
    r"|不(?:完全|太|是|够)?(?:正确|对|准确|成立)|错误?|有误|假)"
    r"|true|correct|accurate|right|正确|对|成立|真)(?![a-z])(?:的|命题)?(?= ?(?:$|\W|because|since))",
    re.IGNORECASE,
)
_UNDECIDED = re.compile(
    r"\?$|\bwhether\b|\bif\b|to (?:determine|check|see)|depends|not sure|cannot (?:say|tell)"
    r"|\b(?:may|might|partly|partially)\b|true or false|是否|是不是|如果|假设|取决于|不一定|不确定"
    r"|无法(?:确定|判断)|可能|判断题|对错|吗",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|never|cannot|no)\b|n't|[不没]|并非|无法", re.IGNORECASE)
_QUESTION_FRAME = re.compile(
    r"true or false|yes or no|is it true that|\b(?:can|will|has|have|number)\b|判断题?|请|是否"
    r"|(.)[不没](?=\1)|对错|正误|(?:以下|下列|该|这个|这种)说法|正确|对吗",
    re.IGNORECASE,
)
_LETTERS = {"t": True, "y": True, "1": True, "f": False, "n": False, "x": False, "0": False}


def extract_yes_no(reply: str, question: str) -> Found[bool] | None:
    if len(reply) <= 8 and (value := read_yes_no(reply)) is not None:
        return Found(value, _shown(value), "whole answer")
    text = own_part(plain(reply), _CUES)
    if found := _tagged(text) or stated(text, _in_statement, _CUES):
        return found
    sentences = [s for s in split_sentences(text) if not s.endswith("?")]
    if not sentences:
        return None
    opening = _leading(" ".join(sentences[:2]) if len(sentences[0]) < 6 else sentences[0])
    opening = opening or _leading(sentences[0])
    if opening and not SECOND_THOUGHT.search(text.lower(), len(sentences[0])):
        return opening.by("opening")
    return _in_prose(sentences, question, opening)


@lru_cache(maxsize=256)
def read_yes_no(written: str) -> bool | None:
    """The value that a reference spells, such as "正确", "√", "[Yes]" or "No, it is not."."""
    text = plain(written[:LONGEST_SENTENCE])
    if (letter := text.strip(".。()[] ").lower()) in _LETTERS:
        return _LETTERS[letter]
    found = _leading(text)
    return found.value if found and not found.hedged else None


def _shown(value: bool) -> str:
    return "yes" if value else "no"


def _found(word: re.Match[str], rule: str = "") -> Found[bool]:
    return Found(not word["no"], _shown(not word["no"]), rule)


def _leading(text: str) -> Found[bool] | None:
    if not (word := _LEADING_WORD.match(text)):
        return None
    other = _OTHER_WORD.match(text, word.end())
    if other and bool(other["no"]) != bool(word["no"]):
        return Found(not word["no"], text[: other.end()].strip(), hedged=True)
    return _found(word)


def _in_statement(content: str) -> Found[bool] | None:
    if found := _leading(content):
        return found
    sentence = first_sentence(content).strip()
    if len(sentence) <= 3 and (value := read_yes_no(sentence)) is not None:
        return Found(value, _shown(value))
    return _judgement(sentence)


def _tagged(text: str) -> Found[bool] | None:
    """The last [Yes] or [No], unless it is one of a pair that repeats the instruction."""
    tags = list(_TAG.finditer(text))[-8:]
    while len(tags) > 1 and _BETWEEN_TAGS.fullmatch(text, tags[-2].end(), tags[-1].start()):
        del tags[-2:]
    return _found(tags[-1], "tag") if tags else None


def _in_prose(
    sentences: list[str], question: str, opening: Found[bool] | None
) -> Found[bool] | None:
    """A reply's conclusion outranks its first judgement, and that a restatement of the claim."""
    last = sentences[-3:][::-1]
    for sentence in last:
        concludes = CONCLUDES.search(sentence) or SECOND_THOUGHT.search(sentence.lower())
        word = _TRAILING_WORD.search(sentence, max(len(sentence) - 40, 0))
        if word and (concludes or sentence is last[0]) and not _UNDECIDED.search(sentence):
            return _found(word, "conclusion")
        if concludes and (found := _after_lead_in(sentence, concludes.end())):
            return found.by("conclusion")
    if opening:
        return opening.by("opening")
    for sentence in sentences[:3] + last:
        if found := _judgement(sentence):
            return found
    concluding = [sentence for sentence in last if CONCLUDES.search(sentence)]
    return _restatement([*concluding, sentences[0], last[0]], question)


def _after_lead_in(sentence: str, position: int) -> Found[bool] | None:
    rest = sentence[position:].lstrip(", ")
    return _leading(rest) or _judgement(rest)


def _judgement(sentence: str) -> Found[bool] | None:
    """ "The statement is false", or 这个说法是正确的."""
    word = _JUDGES_CLAIM.search(sentence)
    if not word or _UNDECIDED.search(sentence, 0, word.end() + 9):
        return None
    denied = re.search(r"don't think|do not think|不认为|不能说", sentence[: word.start()])
    value = bool(word["no"]) == bool(denied)
    return Found(value, _shown(value), "judgement")


def _restatement(sentences: list[str], question: str) -> Found[bool] | None:
    """ "Is 9 prime?" is answered by "9 is not prime": all of the claim, with or without a "not"."""
    asked = split_sentences(plain(question[-LONGEST_SENTENCE:])) or [""]
    claim = next((s for s in reversed(asked) if s.endswith("?")), max(asked, key=len))
    claim = _QUESTION_FRAME.sub("", claim)
    wanted = terms(_NEGATION.sub("", claim))
    for sentence in sentences:
        if len(wanted) < 2 or _UNDECIDED.search(sentence):
            continue
        for part in _parts(sentence):
            said = terms(part)
            if wanted <= said and len(said) <= 2 * len(wanted) + 4:
                value = len(_NEGATION.findall(part)) % 2 == len(_NEGATION.findall(claim)) % 2
                return Found(value, _shown(value), "restatement")
    return None


def _parts(sentence: str) -> list[str]:
    """Each clause, then the sentence without its reason."""
    main = GIVES_REASON.split(sentence)[0]
    return [*reversed(re.split(r"[,;]", main or sentence)), main]
