"""Whether a reply says yes or no."""

import re
from functools import lru_cache

from evalkeel.evaluators.extraction.claims import is_undecided, judgement, restatement
from evalkeel.reading.found import Found
from evalkeel.reading.lexicon import CONCLUDES, SECOND_THOUGHT
from evalkeel.reading.normalising import plain
from evalkeel.reading.statements import CUES, IS, IS_ZH, cue, own_part, stated
from evalkeel.reading.words import LONGEST_SENTENCE, first_sentence, split_sentences

# Chinese answers yes by repeating the question's verb.
_VERBS = "是|对|正确|准确|成立|会|能|可以|需要|属于|存在|同意|相同|一样|符合|行"
_AUXILIARY = r"(?:it|he|she|they|there|you) (?:is|are|was|were|does|do|did|can|will|has|have)"
_NO = (
    r"no|nope|false|incorrect|wrong|untrue|not (?:true|correct|right|really|at all)|[×✗✘❌]"
    r"|(?:absolutely|certainly|definitely|of course|unfortunately,?|sadly|i'm afraid|i think) not"
    rf"|i don't think so|{_AUXILIARY}(?: ?not|n?'t)|it's not"
    rf"|(?:当然|绝对|肯定|并)?不(?:完全|太|是)?(?:{_VERBS}|可能|这样|如此)|错误?|否定?|假|没有|有误|并非如此|不"
)
_YES = (
    rf"yes|yep|yeah|i think so|true|correct|right|[√✓✔✅]|{_AUXILIARY}(?=[.!]|$)"
    r"|(?:absolutely|certainly|definitely|indeed|of course)(?=[.!]|$)"
    rf"|(?:完全|当然|基本)?(?:{_VERBS}|有)|没错|真|肯定|确实(?:如此)?|的确(?:如此)?|是这样"
)
_WORD = rf"(?:(?P<no>{_NO})|{_YES})[的了]?[哦呀啊啦]?"
_WRAPPING = r"[\s\"'(\[【{*_#>👍👎-]"
_NEXT_WORDS = "it|he|she|they|there|you|we|because|since|as|and|or"
_ENDS = rf"(?= ?(?:$|[^\w\s]|\n|(?:{_NEXT_WORDS})\b|因为|或|还是)| [^ -~])(?!-\w|\?)"
_LEAD_IN = r"(?:well|so|clearly|definitely|indeed|a \w+ |判断|嗯),? ?|[ab][.、):] ?"
_LEADING_WORD = re.compile(rf"{_WRAPPING}{{0,8}}(?:{_LEAD_IN})??{_WORD}{_ENDS}", re.IGNORECASE)
_JOINT = r"(?:,? ?(?:or|and|maybe|/|或者?|还是|也|、)|[,.。])"
_OTHER_WORD = re.compile(
    rf"[\"'\])】]{{0,2}} ?{_JOINT} ?[\"'\[(【]{{0,2}}{_WORD}(?=[\"'\])】]|$|[.。:?\n])",
    re.IGNORECASE,
)
_BEFORE_LAST_WORD = r"^|[,:(—]|\b(?:so|but|i'd say|would say)|所以|因此|故"
_TRAILING_WORD = re.compile(
    rf"(?:{_BEFORE_LAST_WORD}){_WRAPPING}{{0,3}}{_WORD}[\W_]{{0,4}}$", re.IGNORECASE
)
_FILLER = re.compile(r"right, (?:let|so\b|first)|true, [^.\n]*\bbut\b|是这样的?[,:]", re.IGNORECASE)
# These may agree to answer, rather than agree with the claim.
_COURTESY = re.compile(
    r"(?:absolutely|certainly|of course|right|当然(?:可以)?|可以的?)[.!。]"
    r"|(?:yes|是的|当然(?:可以)?|可以), ?(?:i can|i'll|i understand|let me|我来|我可以|让我)"
    r"[^.!。]*[.!。]",
    re.IGNORECASE,
)
_TAG = re.compile(r"[\[【](?:(?P<no>no|false|否|错误?)|yes|true|是|对|正确)[\]】]", re.IGNORECASE)
_JSON_FIELD = re.compile(r'"\w+": ?(?:true|(?P<no>false))\b')
_BETWEEN_TAGS = re.compile(r"[\"' ]*(?:or|/|或者?)[\"' ]*")
_CUES = (
    *CUES,
    cue(
        "stated answer",
        rf"(?:verdict|conclusion|judge?ment){IS}|(?:结论|判断(?:结果)?|回答){IS_ZH}",
    ),
)

_LETTERS = {"t": True, "y": True, "1": True, "f": False, "n": False, "x": False, "0": False}


def extract_yes_no(reply: str, question: str) -> Found[bool] | None:
    if len(reply) <= 8 and (value := read_yes_no(reply)) is not None:
        return _found(value, "whole answer")
    text = own_part(plain(reply), _CUES)
    if found := _tagged(text) or stated(text, _in_statement, _CUES):
        return found
    if field := _JSON_FIELD.search(text):
        return _found(not field["no"], "answer field")
    courtesy = _COURTESY.match(text)
    return (courtesy and _in_prose(text[courtesy.end() :], question)) or _in_prose(text, question)


def _in_prose(text: str, question: str) -> Found[bool] | None:
    opening = _leading(text)
    if opening and not SECOND_THOUGHT.search(text.lower(), 1):
        return opening.by("opening")
    question = plain(question[-LONGEST_SENTENCE:])
    sentences = [s for s in split_sentences(text.removeprefix(question)) if not s.endswith("?")]
    if not sentences:
        return None
    return _conclusion(sentences) or _first_word(sentences) or _about_claim(sentences, question)


@lru_cache(maxsize=256)
def read_yes_no(written: str) -> bool | None:
    """The value that a reference spells, such as "正确", "√", "[Yes]" or "No, it is not."."""
    text = plain(written[:LONGEST_SENTENCE])
    if (letter := text.strip(".。()[] ").lower()) in _LETTERS:
        return _LETTERS[letter]
    found = _leading(text)
    return found.value if found and not found.hedged else None


def _found(value: bool, rule: str = "") -> Found[bool]:
    return Found(value, "yes" if value else "no", rule)


def _leading(text: str) -> Found[bool] | None:
    if not (word := _LEADING_WORD.match(text)) or _FILLER.match(text):
        return None
    other = _OTHER_WORD.match(text, word.end())
    if other and bool(other["no"]) != bool(word["no"]):
        return Found(not word["no"], text[: other.end()].strip(), hedged=True)
    return _found(not word["no"])


def _in_statement(content: str) -> Found[bool] | None:
    if found := _leading(content):
        return found
    sentence = first_sentence(content).strip()
    value = read_yes_no(sentence) if len(sentence) <= 3 else judgement(sentence)
    return None if value is None else _found(value)


def _tagged(text: str) -> Found[bool] | None:
    """The last [Yes] or [No], unless it is one of a pair that repeats the instruction."""
    tags = list(_TAG.finditer(text))[-8:]
    while len(tags) > 1 and _BETWEEN_TAGS.fullmatch(text, tags[-2].end(), tags[-1].start()):
        del tags[-2:]
    return _found(not tags[-1]["no"], "tag") if tags else None


def _conclusion(sentences: list[str]) -> Found[bool] | None:
    for sentence in sentences[:-4:-1]:
        concludes = CONCLUDES.search(sentence) or SECOND_THOUGHT.search(sentence.lower())
        if not (concludes or sentence is sentences[-1]):
            continue
        word = _TRAILING_WORD.search(sentence, max(len(sentence) - 30, 0))
        if word and (concludes or word[0].startswith("but") or not is_undecided(sentence)):
            return _found(not word["no"], "conclusion")
        if concludes and (found := _in_statement(sentence[concludes.end() :].lstrip(", "))):
            return found.by("conclusion")
    return None


def _first_word(sentences: list[str]) -> Found[bool] | None:
    """A yes or no that opens one of the first sentences."""
    found = next(filter(None, map(_leading, sentences[:3])), None)
    return found and found.by("opening")


def _about_claim(sentences: list[str], question: str) -> Found[bool] | None:
    ends = list(dict.fromkeys(sentences[:3] + sentences[:-4:-1]))
    for sentence in ends:
        if (value := judgement(sentence)) is not None:
            return _found(value, "judgement")
    concluding = [sentence for sentence in sentences[:-4:-1] if CONCLUDES.search(sentence)]
    value = restatement([*concluding, *ends], question)
    return None if value is None else _found(value, "restatement")
