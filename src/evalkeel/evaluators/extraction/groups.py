"""Groups of options in a marked text, such as "A and C", and what the text says of each."""

import re

from evalkeel.evaluators.extraction.options import MARK, Options, letters_of
from evalkeel.reading.found import Found
from evalkeel.reading.words import LONGEST_SENTENCE, first_sentence

_JOINT = r"(?: ?[选项]{1,2})?[.)\"]? ?(?:[,、/&+;]|和|与|及|以及|,? ?(?:and|or)|或者?|还是)? ?"
_BEFORE_MEMBER = r"(?:(?i:option|maybe|possibly) |选项|也?可能是)?\"?"
# Atomic, since a space fits the joint in several ways, which a failed match would multiply.
GROUP = re.compile(rf"{MARK}(?>{_JOINT}{_BEFORE_MEMBER}{MARK}){{0,30}}")
NEXT_LINE = re.compile(rf"[.。;,]? *\n\s*(?:[-*] )?({MARK})[.。;,]? *(?=\n|$)")
OFFERS_EITHER = re.compile(r"\bor\b|或|还是|maybe|possibly|可能")
_LEAD_IN = re.compile(
    r"(?:[\s\"'(\[{【*_:>#-]|选项?|应该?|是|为|只有|(?i:options?|choices?|letter|both|only)"
    r"|most|probably|clearly|likely|therefore,?|closest to)*"
)
_PREDICATE = re.compile(r" ?(?:is|are|was|does|do)\b|[ 选项]{0,3}(?:[不错是都均]|正确)")

_WRONG = (
    r"incorrect|wrong|false\b|ruled out|eliminated|[✗✘❌]|错|有误|排除|无关"
    r"|n(?:ot|'t) (?:\w+ ){0,2}?(?:correct|right|true|answer|valid|fit|apply)"
    r"|不(?:太|一定|完全|是)?(?:正确|对|符|成立|合|准确|选|满足|恰当)"
)
_RIGHT = (
    r"correct\b|right\b|true\b|is the (?:best )?(?:answer|choice|option)|[✓✔✅]"
    r"|正确|对的|符合|成立|当选|[是为]答案"
)
_JUDGEMENT = re.compile(rf"{_WRONG}|{_RIGHT}")
_IS_WRONG = re.compile(_WRONG)
_JUDGED_BEFORE = re.compile(r"(?:错误|不正确|正确)(?=的[是有]:? ?(?:选项)?$)")
_DISMISSES = r"rule out|eliminate|(?:initially|first) thought|不能?选|排除|以为是?"
_BEFORE_GROUP = r"(?: ?(?:options?|选项))? ?[\"(]?"
_REJECTS = re.compile(
    r"(?:(?:not|n't)(?: be)?|except|rather than|instead of|unlike|不是|而非|并非|除了"
    rf"|{_DISMISSES}){_BEFORE_GROUP}$"
)
_DISMISSED = re.compile(
    rf"(?i:(?:{_DISMISSES}){_BEFORE_GROUP}){GROUP.pattern}"
    rf"|{GROUP.pattern}(?:(?!{MARK})[^\n]){{0,80}}?不符?合题意"
)
_SINGLES_OUT = ("only ", "only option ", "只有", "只有选项")
_LAST_CLAUSE = re.compile(r"(?<=[,.。;])[^,.。;]*$")


def selection(marks: str, rule: str = "") -> Found[str]:
    letters = "".join(sorted(set(letters_of(marks))))
    return Found(letters, letters, rule, len(letters) > 1 and bool(OFFERS_EITHER.search(marks)))


def opening_group(marked: str) -> re.Match[str] | None:
    lead_in = _LEAD_IN.match(marked)
    return GROUP.match(marked, lead_in.end() if lead_in else 0)


def leading_marks(text: str, options: Options, *, by_text: bool = True) -> str:
    """The options that a text starts with. A label outranks an option's text."""
    marked = options.mark(text)
    group = opening_group(marked) or (by_text and opening_group(options.mark_texts(marked)))
    if not group:
        return ""
    if not _PREDICATE.match(group.string, group.end()):
        return with_following_lines(group)
    # "B, and C is wrong" selects B alone.
    is_right = _verdict(first_sentence(group.string[group.end() :]))
    return group[0] if is_right else re.split("[,.;]", group[0])[0]


def with_following_lines(group: re.Match[str]) -> str:
    """A list of options, one to a line, in the order of the alphabet."""
    marks, end = group[0], group.end()
    while (line := NEXT_LINE.match(group.string, end)) and line[1] > marks[-1]:
        marks, end = marks + line[1], line.end()
    return marks


def without_dismissed(marked: str) -> str:
    """To rule an option out is not to call it false, where the question asks for a false one."""
    return _DISMISSED.sub("", marked)


def judgements(marked: str) -> list[tuple[str, bool | None]]:
    """Each group of options, and whether the words around it call it right or wrong."""
    groups = list(GROUP.finditer(marked))
    ends = [group.start() for group in groups[1:]] + [len(marked)]
    return [(group[0], _judgement(group, end)) for group, end in zip(groups, ends, strict=False)]


def _judgement(group: re.Match[str], next_group: int) -> bool | None:
    before = group.string[max(group.start() - 24, 0) : group.start()].lower()
    if _REJECTS.search(before):
        return False
    if word := _JUDGED_BEFORE.search(before):
        return word[0] == "正确"
    about = group.string[group.end() : next_group].split("\n\n")[0][:LONGEST_SENTENCE]
    if about.lstrip("选项").startswith("对") and not about.lstrip("选项对")[:1].isalpha():
        return True
    if next_group < len(group.string) and not about.rstrip(" -*选项").endswith(
        ("\n", "。", ".", ";")
    ):
        about = _LAST_CLAUSE.sub("", about)  # it leads up to the next group
    verdict = _verdict(about)
    return True if verdict is None and before.endswith(_SINGLES_OUT) else verdict


def _verdict(text: str) -> bool | None:
    word = _JUDGEMENT.search(text.lower())
    return not _IS_WRONG.fullmatch(word[0]) if word else None
