"""The options that a reply selects."""

import re
from functools import cached_property

from evalkeel.evaluators.extraction.groups import (
    GROUP,
    NEXT_LINE,
    judgements,
    leading_marks,
    opening_group,
    selection,
    with_following_lines,
    without_dismissed,
)
from evalkeel.evaluators.extraction.options import MARK, Options, letters_of, mark_of
from evalkeel.reading.found import Found
from evalkeel.reading.lexicon import CONCLUDES, GIVES_REASON, REMARKS
from evalkeel.reading.lexicon import DOUBTS as UNSURE
from evalkeel.reading.normalising import plain
from evalkeel.reading.statements import CUES, IS, IS_ZH, cue, own_part, stated
from evalkeel.reading.words import LONGEST_SENTENCE, first_sentence, split_sentences, terms

_PICK = r"(?:option|choice|statement|one|match|letter)s?"
_NOT_CHOSEN = r"(?<![不别多单误错若]选)(?<!不[能应要该可]选)(?<!如果选)(?<!人会选)"
CHOICE_CUES = (
    *CUES,
    cue("stated answer", rf"correct(?<!incorrect)(?<!not correct) {_PICK}{IS}"),
    cue("stated answer", rf"(?:best|closest|right|appropriate|likely|suitable) {_PICK}{IS}"),
    cue("stated answer", r"(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|go with)\b"),
    cue("stated answer", rf"(?:正确|最佳|最合适|最接近|符合题意|应选)的?选[项择]{IS_ZH}"),
    cue("stated answer", rf"选{_NOT_CHOSEN}择?:?(?= ?\(?[a-z])"),
)
_ANY_MARK = re.compile(MARK)
_LINE_LEADER = re.compile(rf"(?:^|\n|[。.;] )[ #*-]{{0,6}}(?:(?i:option) |选项 ?)?({MARK})")
_AFTER_COLON = re.compile(rf":\s*(?:[-*] )?(?={MARK})")
_FINISHED = re.compile(rf"(?:[.。!]|{MARK})[^\w=(+-]{{0,4}}$")
_ONLY_LETTERS = re.compile(r"[A-Za-z](?:[ ,、]*[A-Za-z])*\.?")
_FIRST_LABEL = re.compile(r"(?<![A-Za-z])A ?[.、:)．]")
_ASKS_FOR_WRONG = re.compile(
    r"不正确|错误|有误|不对|不符|不合理|不恰当|不准确|不成立|\b(?:NOT|EXCEPT)\b"
    r"|(?i:incorrect|\bfalse\b|not (?:true|correct))"
)
_DECLINES = re.compile(
    r"\(?(?:none\b|no (?:correct|option|answer)|not (?:among|listed|given|provided|in the|any)"
    r"|cannot|unknown|无|没有|不存在|题目|[^,。]{0,8}都不)",
    re.IGNORECASE,
)
_ALL = re.compile(
    r"(?i:all (?:of )?(?:the above|these|the options|four))|以上(?:选项)?[都全均]|全选"
)
_NONE = re.compile(
    r"(?i:none of (?:the above|these|the options|them))|以上(?:选项|答案)?[都全均]不|没有正确[答选]"
)
_TICKED = re.compile(
    rf"({GROUP.pattern})(?: ?[:—-]+ ?|[都均]?(?=不?属于))"
    r"(?:((?i:no)\b|否|不是|不属于)|(?i:yes)\b|是|属于)"
)
_NEGATED = re.compile(
    rf"{GROUP.pattern} ?(?:(?:is|are|does|do)(?: not|n't)|并?不(?:是|属于))([^,;.。]*)"
)
_GUESSED = re.compile(rf"(?:could be |might be |may ?be |perhaps |可能是)({MARK})")
_ASKS_FOR_OTHERS = re.compile(r"不|没有|(?i:\bnot\b|except)")
_LONGEST_REPLY = 8 * LONGEST_SENTENCE


def extract_selection(reply: str, question: str, options: Options) -> Found[str] | None:
    """The selected letters, in the order of the alphabet."""
    bare = reply.strip()
    if len(bare) == 1 and 0 <= ord(bare) - ord("A") < options.count:
        return Found(bare, bare, "whole answer")
    found = _Selector(question, options).read(own_part(plain(reply), CHOICE_CUES))
    return found if found and found.value else None


def _guesses(marked: str) -> Found[str] | None:
    letters = letters_of("".join(sorted(set(_GUESSED.findall(marked.lower())))))
    return Found(letters, letters, "named option", hedged=True) if len(letters) > 1 else None


class _Selector:
    def __init__(self, question: str, options: Options) -> None:
        self._question = question
        self._options = options

    def read(self, text: str) -> Found[str] | None:
        if found := self._whole(text) or stated(text, self._in_statement, CHOICE_CUES):
            return found
        if len(text) > _LONGEST_REPLY:
            text = f"{text[:LONGEST_SENTENCE]}\n{text[-_LONGEST_REPLY:]}"
        calculates = "=" in text
        marked = self._options.mark(text, among_variables=calculates)
        if not self._wants_right:
            marked = without_dismissed(marked)
        sentences = [s for s in split_sentences(marked) if not s.endswith("?")]
        if not sentences:
            return None
        if _NONE.match(text) and not any(map(_NONE.match, self._options.texts)):
            return self._conclusion(sentences)
        # A reply that stops in the middle of a sentence has not come to its conclusion.
        finished = len(text) < 200 or _FINISHED.search(self._options.mark_texts(marked[-60:]))
        ends = [] if calculates and len(sentences) > 1 else sentences[:1]
        return (
            self._last_line(marked)
            or (self._conclusion(sentences) if finished else None)
            or self._judged(marked)
            or self._ticked(marked)
            or _guesses(marked)
            or self._opening(marked)
            or self._named([*ends, sentences[-1]] if finished else ends)
        )

    def _whole(self, text: str) -> Found[str] | None:
        if len(text) > LONGEST_SENTENCE:
            return None
        index = self._options.index_of(text)
        if _ONLY_LETTERS.fullmatch(text) and (index is None or len(text) == 1):
            indexes = [ord(letter) - ord("A") for letter in text.upper() if letter.isalpha()]
            in_order = indexes == sorted(set(indexes)) or (text.isupper() and self._options.lists)
            if in_order and max(indexes) < self._options.count:
                return selection("".join(map(mark_of, indexes)), "whole answer")
        if index is not None:
            return selection(mark_of(index), "option text")
        return self._all(text)

    def _all(self, text: str) -> Found[str] | None:
        if not _ALL.match(text):
            return None
        texts = self._options.texts
        own = [n for n, option in enumerate(texts) if _ALL.match(option)]
        indexes = own or [n for n, option in enumerate(texts) if option]
        return selection("".join(map(mark_of, indexes)), "all options")

    def _in_statement(self, content: str) -> Found[str] | None:
        if marks := leading_marks(content, self._options):
            return selection(marks)
        if _DECLINES.match(content):
            return selection("")
        marked = self._options.mark(content, among_variables="=" in content)
        sentence = first_sentence(marked)
        # "Answer:" may head the whole working.
        if len(marked) - len(sentence) > 40 and not _ANY_MARK.search(sentence):
            return self._all(content)
        return self._all(content) or self._in_sentence(sentence)

    def _in_sentence(self, sentence: str) -> Found[str] | None:
        """The one option, or one group of options, that a sentence names and does not reject."""
        if not _ANY_MARK.search(sentence):
            sentence = self._options.mark_texts(sentence.rpartition("=")[2])
        sentence = _NEGATED.sub(self._unless_denied, sentence)
        named = [pair for pair in judgements(sentence) if pair[1] in (None, self._wants_right)]
        if len({letters_of(group) for group, _ in named}) > 1:
            named = [(group, right) for group, right in named if right is not None]
        return selection(" ".join(group for group, _ in named)) if named else None

    def _unless_denied(self, negated: re.Match[str]) -> str:
        """Asked which is stable, "A is not stable" does not name A."""
        denies = not _ASKS_FOR_OTHERS.search(self._stem) and terms(negated[1]) <= terms(self._stem)
        return "" if denies else negated[0]

    def _last_line(self, marked: str) -> Found[str] | None:
        """A closing paragraph that holds only options, and does not end a list of them."""
        before, _, line = marked.rpartition("\n\n")
        group = opening_group(line)
        if not (before and group) or line[group.end() :].strip(".。 "):
            return None
        leaders = _LINE_LEADER.findall(before)
        return None if leaders and leaders[-1] < group[0][0] else selection(group[0], "last line")

    def _conclusion(self, sentences: list[str]) -> Found[str] | None:
        for index in range(len(sentences) - 1, max(len(sentences) - 4, -1), -1):
            words = list(CONCLUDES.finditer(sentence := sentences[index]))
            if not words or not (found := self._in_sentence(sentence[words[-1].end() :])):
                continue
            # "So D is right" may close the last of several options that were judged in turn.
            chosen = self._chosen("".join(sentences[:index]) + sentence[: words[-1].start()])
            return None if chosen and found.value[0] > max(chosen) else found.by("conclusion")
        return None

    def _judged(self, marked: str) -> Found[str] | None:
        letters = self._chosen(marked)
        return Found(letters, letters, "judged options") if letters else None

    def _ticked(self, marked: str) -> Found[str] | None:
        """A list that puts a yes after some options and a no after others."""
        denied = {mark: bool(no) for mark, no in _TICKED.findall(marked)}
        if len(set(denied.values())) < 2:
            return None
        wanted = bool(_ASKS_FOR_OTHERS.search(self._stem))
        return selection("".join(m for m in denied if denied[m] == wanted), "judged options")

    def _chosen(self, marked: str) -> str:
        """The options that are called right, or wrong where the question asks for those."""
        verdicts: dict[str, bool] = {}
        for group, right in judgements(marked):
            if right is not None:
                verdicts |= dict.fromkeys(letters_of(group), right)
        # "B is correct", alone or with all others called wrong, is about the answer, not a claim.
        wrong = list(verdicts.values()).count(False)
        wanted = not wrong or wrong > max(len(verdicts) - 2, 1) or self._wants_right
        return "".join(sorted(letter for letter, right in verdicts.items() if right == wanted))

    def _opening(self, marked: str) -> Found[str] | None:
        """A reply that starts with an option, and with any others that lead its later lines."""
        group = opening_group(marked)
        if not group and (colon := _AFTER_COLON.search(marked, 0, 200)):
            group = GROUP.match(marked, colon.end())
        if not group:
            return None
        marks = with_following_lines(group)
        leaders = _LINE_LEADER.findall(marked, group.end())
        alone = marked.startswith("\n\n", group.end()) and not NEXT_LINE.match(marked, group.end())
        if not alone and leaders == sorted(set(leaders)) and leaders[:1] > [group[0][-1]]:
            marks += "".join(leaders)
        if self._wants_right:
            rejected = "".join(group for group, right in judgements(marked) if right is False)
            marks = _ANY_MARK.sub(lambda mark: "" if mark[0] in rejected else mark[0], marks)
        return selection(marks, "opening") if letters_of(marks) else None

    def _named(self, sentences: list[str]) -> Found[str] | None:
        """The one option that one of these sentences names. A label outranks an option's text."""
        for sentence in sorted(dict.fromkeys(sentences), key=lambda s: not _ANY_MARK.search(s)):
            if doubt := UNSURE.search(sentence):  # "I'm not sure, but B" does name one
                sentence = sentence[: doubt.start()] + sentence[doubt.end() :].partition(",")[2]
            main = REMARKS.split(GIVES_REASON.split(sentence)[0])[0]
            parts = (main, sentence, sentence.rpartition(":")[2], self._answering_clause(sentence))
            for part in dict.fromkeys(parts):
                if found := self._in_sentence(part):
                    return found.by("named option")
        return None

    def _answering_clause(self, sentence: str) -> str:
        """The one clause that repeats most of the question's words."""
        if len(clauses := re.split("[,;]| and ", sentence)) < 2:
            return ""
        asked = terms(self._stem)
        second, best = sorted((len(asked & terms(clause)), clause) for clause in clauses)[-2:]
        return best[1] if best[0] > second[0] + 1 else ""

    @cached_property
    def _stem(self) -> str:
        return _FIRST_LABEL.split(self._question, maxsplit=1)[0][-60:]

    @cached_property
    def _wants_right(self) -> bool:
        return not _ASKS_FOR_WRONG.search(self._stem)
