"""The options that a reply selects."""

import re
from functools import cached_property

from evalkeel.evaluators.extraction.cleaning import plain
from evalkeel.evaluators.extraction.found import Found
from evalkeel.evaluators.extraction.options import MARK, Options, letters_of, mark_of
from evalkeel.evaluators.extraction.sentences import (
    CONCLUDES,
    GIVES_REASON,
    LONGEST_SENTENCE,
    REMARKS,
    first_sentence,
    split_sentences,
)
from evalkeel.evaluators.extraction.statements import CUES, IS, IS_ZH, cue, own_part, stated

_PICK = r"(?:option|choice|statement|one|match|letter)s?"
_CUES = (
    *CUES,
    cue("stated answer", rf"correct(?<!incorrect)(?<!not correct) (?:{_PICK}|condition){IS}"),
    cue("stated answer", rf"(?:best|closest|right|appropriate|likely|suitable) {_PICK}{IS}"),
    cue("stated answer", r"(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|go with)\b"),
    cue("stated answer", rf"(?:正确|最佳|最合适|符合题意|应选)的?选[项择]{IS_ZH}|正解[は:]"),
    cue("stated answer", r"选(?<![不别排多单]选)(?<!不[能应要该可]选)择?:?(?= ?\(?[a-z](?![a-z]))"),
)
_LEAD_IN = re.compile(
    r"(?:[\s\"'(\[{【*_:>-]|(?i:options?|choices?|letter|both|only|probably|clearly|likely|therefore,?"
    r"|(?:closest|equal) to|most)|选项?|应该?|是|为|只有)*"
)
_OR = re.compile(r"\bor\b|或|还是|maybe|possibly|可能")
_JOINT = r"(?: ?[选项]{1,2})?[.)\"]? ?(?:[,、/&+;]|和|与|及|以及|,? ?(?:and|or)|或者?|还是)? ?"
_GROUP = re.compile(
    rf"{MARK}(?:{_JOINT}(?:(?i:option|maybe|possibly) |选项|可能是)?\"?{MARK}){{0,30}}"
)
_NEXT_LINE = re.compile(rf"[.。;,]? *\n\s*(?:[-*] )?({MARK})[.。;,]? *(?=\n|$)")
_LINE_LEADER = re.compile(rf"(?:^|\n|[。.;] )[ #*-]{{0,6}}(?:(?i:option) |选项 ?)?({MARK})")

_WRONG = (
    r"incorrect|wrong|false\b|(?:not|n't) (?:\w+ ){0,2}?(?:correct|right|true|answer|valid|fit|apply)"
    r"|ruled out|eliminated|[✗✘❌]|不(?:太|一定|完全|是)?(?:正确|对|符|成立|合|准确|选|满足|恰当)"
    r"|错|有误|排除|无关"
)
_RIGHT = r"correct|right\b|true\b|(?:the|best) (?:answer|choice|option)|[✓✔✅]|正确|对的|符合|成立|当选|答案"
_JUDGEMENT = re.compile(rf"(?P<wrong>{_WRONG})|{_RIGHT}|^[选项]*对|正解", re.IGNORECASE)
_PREDICATE = re.compile(r" ?(?:is|are|was|does|do)\b|[ 选项]{0,3}(?:[不错是都均]|正确)")
_REJECTS = re.compile(
    r"(?:\bnot|n't(?: be)?|rather than|instead of|(?:rule out|eliminate|exclude)|unlike"
    r"|不是|不能?选|而非|并非|排除)(?: ?(?:options?|选项))? ?[\"(]?$",
    re.IGNORECASE,
)
_ASKS_FOR_WRONG = re.compile(
    r"不正确|错误|有误|不对|不符|不合理|不恰当|不准确|不成立|\b(?:NOT|EXCEPT)\b"
    r"|(?i:incorrect|\bfalse\b|not (?:true|correct))"
)
_DECLINES = re.compile(
    r"none\b|no (?:correct|option|answer)|not (?:among|listed|given|in the)|cannot|unknown"
    r"|无|没有|不存在|题目|[^,。]{0,8}都不",
    re.IGNORECASE,
)
_ALL = re.compile(
    r"all (?:of )?(?:the above|these|the options|four)|以上(?:选项)?[都全均]|全选", re.I
)
_ONLY_LETTERS = re.compile(r"[A-Za-z](?:[ ,、]*[A-Za-z])*\.?")
_PART_NUMBER = re.compile(rf"(?:\(\d{{1,3}}\)|第?\d{{1,3}} ?[.、:)题]) ?[:]? ?(?={MARK})")
_LONGEST_REPLY = 8 * LONGEST_SENTENCE


def extract_selection(reply: str, question: str, options: Options) -> Found[str] | None:
    """The selected letters, in the order of the alphabet."""
    bare = reply.strip()
    if len(bare) == 1 and 0 <= ord(bare) - ord("A") < options.count:
        return Found(bare, bare, "whole answer")
    found = _Selector(question, options).read(own_part(plain(reply), _CUES))
    return found if found and found.value else None


def extract_sequence(reply: str, question: str, options: Options, parts: int) -> Found[str] | None:
    """One letter for each sub-question, in the order of the reply."""
    text, selector = plain(reply)[-4 * _LONGEST_REPLY :], _Selector(question, options)
    lower = text.lower()
    for rule, pattern, _ in _CUES:
        contents = [text[found.end() : found.end() + 80] for found in pattern.finditer(lower)]
        groups = [group for content in contents if (group := selector.leading_marks(content))]
        if groups and len(letters_of(groups[-1])) == parts:
            return _sequence(groups[-1:], rule)
        if len(groups) >= parts:
            return _sequence(groups[-parts:], rule)
    marked = options.mark(text)
    numbered = [_GROUP.match(marked, number.end()) for number in _PART_NUMBER.finditer(marked)]
    if len(numbered) >= parts:
        return _sequence([group[0] for group in numbered[-parts:] if group], "numbered answers")
    group = selector.leading_marks(text[:LONGEST_SENTENCE])
    return _sequence([group], "opening") if group else None


def leading_letters(text: str, options: Options) -> str:
    """The letters that a text such as "B. 北京" or "答案: (c)" starts with."""
    selector = _Selector("", options)
    marks = selector.leading_marks(text.removeprefix("答案")[:LONGEST_SENTENCE], by_text=False)
    return _selection(marks).value


def _sequence(groups: list[str], rule: str) -> Found[str]:
    letters = letters_of("".join(groups))
    return Found(letters, ",".join(letters), rule, any(_OR.search(group) for group in groups))


def _selection(marks: str, rule: str = "") -> Found[str]:
    letters = "".join(sorted(set(letters_of(marks))))
    return Found(letters, letters, rule, len(letters) > 1 and bool(_OR.search(marks)))


class _Selector:
    def __init__(self, question: str, options: Options) -> None:
        self._question = question
        self._options = options

    def read(self, text: str) -> Found[str] | None:
        if found := self._whole(text) or stated(text, self._in_statement, _CUES):
            return found
        if len(text) > _LONGEST_REPLY:
            text = f"{text[:LONGEST_SENTENCE]}\n{text[-_LONGEST_REPLY:]}"
        marked = self._options.mark(text)
        sentences = [s for s in split_sentences(marked) if not s.endswith("?")]
        return (
            self._conclusion(sentences)
            or self._judged(marked)
            or self._opening(marked)
            or self._mentioned(sentences)
        )

    def leading_marks(self, content: str, *, by_text: bool = True) -> str:
        """The options that a text starts with. A label outranks an option's text."""
        for with_texts in range(1 + by_text):
            marked = self._options.mark(content, by_text=bool(with_texts))
            lead_in = _LEAD_IN.match(marked)
            if group := _GROUP.match(marked, lead_in.end() if lead_in else 0):
                return _with_following_lines(group) if not _goes_on(group) else _own_clause(group)
        return ""

    def _whole(self, text: str) -> Found[str] | None:
        if len(text) > LONGEST_SENTENCE:
            return None
        if len(text) > 1 and (index := self._options.index_of(text)) is not None:
            return _selection(mark_of(index), "option text")
        if _ONLY_LETTERS.fullmatch(text):
            indexes = [ord(letter) - ord("A") for letter in text.upper() if letter.isalpha()]
            in_order = indexes == sorted(set(indexes)) or (text.isupper() and self._options.lists)
            if in_order and max(indexes) < self._options.count:
                return _selection("".join(map(mark_of, indexes)), "whole answer")
        index = self._options.index_of(text)
        return None if index is None else _selection(mark_of(index), "option text")

    def _in_statement(self, content: str) -> Found[str] | None:
        if marks := self.leading_marks(content):
            return _selection(marks)
        if _ALL.match(content):
            return _selection(
                "".join(mark_of(n) for n, text in enumerate(self._options.texts) if text)
            )
        if _DECLINES.match(content):
            return _selection("")
        sentence = first_sentence(self._options.mark(content))
        # "Answer:" may head the whole working.
        if len(self._options.mark(content)) - len(sentence) > 40 and not re.search(MARK, sentence):
            return None
        return self._in_sentence(sentence)

    def _in_sentence(self, sentence: str) -> Found[str] | None:
        """The one option, or one group of options, that a sentence names and does not reject."""
        if not re.search(MARK, sentence):
            sentence = self._options.mark(sentence, by_text=True)
        judged = _judgements(sentence)
        named = [(group, right) for group, right in judged if right in (None, self._wants_right)]
        if len({letters_of(group) for group, _ in named}) > 1:
            named = [(group, right) for group, right in named if right is not None]
        return _selection(" ".join(group for group, _ in named)) if named else None

    def _conclusion(self, sentences: list[str]) -> Found[str] | None:
        for sentence in reversed(sentences[-3:]):
            words = list(CONCLUDES.finditer(sentence))
            if not words or not (found := self._in_sentence(sentence[words[-1].end() :])):
                continue
            # "So D is right" may close the last of several options that were judged in turn.
            earlier = (
                "".join(sentences[: sentences.index(sentence)]) + sentence[: words[-1].start()]
            )
            chosen = self._chosen(earlier)
            if chosen and found.value[0] > max(chosen):
                return None
            return found.by("conclusion")
        return None

    def _judged(self, marked: str) -> Found[str] | None:
        letters = self._chosen(marked)
        return Found(letters, letters, "judged options") if letters else None

    def _chosen(self, marked: str) -> str:
        """The options that are called right, or wrong where the question asks for those."""
        verdicts: dict[str, bool] = {}
        for group, right in _judgements(marked):
            if right is not None:
                verdicts |= dict.fromkeys(letters_of(group), right)
        wanted = self._wants_right or not verdicts or all(verdicts.values())
        # In "B is correct, the others are wrong", the words are about the answer, not the claim.
        wanted = wanted or list(verdicts.values()).count(False) > max(len(verdicts) - 2, 1)
        return "".join(sorted(letter for letter, right in verdicts.items() if right == wanted))

    def _opening(self, marked: str) -> Found[str] | None:
        """A reply that starts with an option, and with any others that lead its later lines."""
        lead_in = _LEAD_IN.match(marked)
        group = _GROUP.match(marked, lead_in.end() if lead_in else 0)
        if not group and (colon := re.search(rf":\s*(?:[-*] )?(?={MARK})", marked[:200])):
            group = _GROUP.match(marked, colon.end())
        if not group:
            return None
        rejected = "".join(group for group, right in _judgements(marked) if right is False)
        leaders = _LINE_LEADER.findall(marked, group.end())
        alone = marked.startswith("\n\n", group.end()) and not _NEXT_LINE.match(marked, group.end())
        in_order = leaders == sorted(set(leaders)) and leaders[:1] > [group[0][-1]]
        marks = _with_following_lines(group) + ("".join(leaders) if in_order and not alone else "")
        if self._wants_right:
            marks = "".join(mark for mark in marks if mark not in rejected or mark.isascii())
        return _selection(marks, "opening") if letters_of(marks) else None

    def _mentioned(self, sentences: list[str]) -> Found[str] | None:
        """An option named in the first or the last sentence."""
        if not sentences:
            return None
        ends = [sentences[0], sentences[-1]]
        # A long reply that stops in the middle of a sentence has not come to its answer.
        if len(sentences) > 2 and not re.search(rf"(?:[.。!]|{MARK})\W*$", sentences[-1]):
            ends.pop()
        for sentence in sorted(ends, key=lambda s: not re.search(MARK, s)):
            main = REMARKS.split(GIVES_REASON.split(sentence)[0])[0]
            for part in dict.fromkeys((main, sentence, sentence.rpartition(":")[2])):
                if found := self._in_sentence(part):
                    return found.by("named option")
        return self._in_statement(sentences[0]) if _ALL.match(sentences[0]) else None

    @cached_property
    def _wants_right(self) -> bool:
        stem = re.split(r"(?<![A-Za-z])A ?[.、:)．]", self._question, maxsplit=1)[0]
        return not _ASKS_FOR_WRONG.search(stem[-60:])


def _judgements(marked: str) -> list[tuple[str, bool | None]]:
    """Each group of options, and whether the words around it call it right or wrong."""
    groups = list(_GROUP.finditer(marked))
    ends = [group.start() for group in groups[1:]] + [len(marked)]
    judged: list[tuple[str, bool | None]] = []
    for group, end in zip(groups, ends, strict=False):
        before = marked[max(group.start() - 24, 0) : group.start()]
        about = marked[group.end() : end].split("\n\n")[0]
        if end < len(marked) and not about.rstrip(" -*选项").endswith(("\n", "。", ".", ";")):
            about = re.sub(r"(?<=[,.。;])[^,.。;]*$", "", about[:LONGEST_SENTENCE])
        word = re.search(r"(?:(?P<wrong>错误|不正确)|正确)的[是有]:? ?(?:选项)?$", before)
        word = word or _JUDGEMENT.search(about)
        right = not word["wrong"] if word else None
        judged.append((group[0], False if _REJECTS.search(before) else right))
    return judged


def _goes_on(group: re.Match[str]) -> bool:
    return bool(_PREDICATE.match(group.string, group.end()))


def _own_clause(group: re.Match[str]) -> str:
    """ "B, and C is wrong" selects B alone."""
    word = _JUDGEMENT.search(first_sentence(group.string[group.end() :]))
    return group[0].split(",")[0] if not word or word["wrong"] else group[0]


def _with_following_lines(group: re.Match[str]) -> str:
    """A list of options, one to a line, in the order of the alphabet."""
    marks, end = group[0], group.end()
    while (line := _NEXT_LINE.match(group.string, end)) and line[1] > marks[-1]:
        marks, end = marks + line[1], line.end()
    return marks
