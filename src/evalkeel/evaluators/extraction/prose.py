"""Which of the many numbers or dates in a reply is its answer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Generic, TypeVar

from evalkeel.evaluators.extraction.mentions import ALTERNATIVE, Mention, asserted, listed_with
from evalkeel.evaluators.extraction.question import Question
from evalkeel.reading.found import Found
from evalkeel.reading.lexicon import CONCLUDES, GIVES_REASON, SECOND_THOUGHT, any_word
from evalkeel.reading.normalising import standardize as fold
from evalkeel.reading.normalising import without_markup
from evalkeel.reading.statements import CUES, cue, own_part, stated
from evalkeel.reading.words import LONGEST_SENTENCE, first_sentence, split_sentences, terms

T = TypeVar("T", bound=Hashable)


_CUES = (*CUES, cue("stated answer", r"\na:(?![^\n]*\n+[b-d]:)"))
_MOST_SENTENCES = 12

_LIST_MARKER = re.compile(r"\n[ #]{0,8}\d{1,2}(?:[.)] +|、|\.(?=[^\x00-\x7f]))(?=\S)")
_CITATION = re.compile(r"\[(?<=[^\n:]\[)(?<!is \[)(?<!: \[)\^?\d{1,2}\^?\]|https?://\S+")
_ASIDE = re.compile(
    r"(?:check|verify|verification|proof|note|sources?|references?) ?[:\n]"
    r"|to (?:verify|double.check|confirm)\b|(?:let me|let's|can) (?:double-)?(?:check|verify)"
    r"(?:[:.]| this| that| it\b| by| the answer)|back into the original equation"
    r"|代入原方程|验算|检验|验证|注意?:|参考(?:资料|文献)"
)
_EXPLAINS = re.compile(
    r"\W{0,6}(?:(?:this is |that's |that is )?because|here(?:'s| is) (?:how|why|the)|explanation"
    r"|reasoning|(?:这是)?因为|解析|解释|理由|原因|(?:具体)?(?:计算|解题|推理)(?:过程|步骤|如下))",
    re.IGNORECASE,
)
_WORKS_ON = any_word(
    "then|now|next|finally|leaves|leaving|left|adding|gives|together|combined",
    "=|然后|接着|最后|现在|剩|加上",
)
_AFTERTHOUGHT = re.compile(
    r"\W*(?:where\b|其中|assuming\b|in other words|let me know|by the way|tip\b"
    r"|for (?:example|comparison|reference)"
    r"|that(?: is|'s)(?= .*=)|(?P<supposes>if\b|如果|假如|若)|换句话说|例如|另外|顺便)",
    re.IGNORECASE,
)
_SETTLES = any_word("result|total", "结果|一共|总共")
_CLAUSE_END = re.compile(r"[,;]| and | but ")
_BOLD_SPAN = re.compile(r"\*\*([^*\n]{1,80})\*\*")

_LEAD_IN = re.compile(
    r"(?:[\s\"'(\[{*_:≈~]|about|approximately|roughly|around|exactly|大?约[为是]?|[a-z] ?=)*", re.I
)


class Reader(ABC, Generic[T]):
    """Reads the reply to one question. The first value found is the answer; others restate it."""

    def __init__(self, question: str) -> None:
        self.question = Question(question, self.clean)

    @abstractmethod
    def mentions(self, text: str) -> list[Mention[T]]:
        """The values in one sentence."""

    @abstractmethod
    def restates(self, one: T, other: T) -> bool:
        """Whether two values are one answer, as 2 hours and 120 minutes are."""

    @abstractmethod
    def is_given(self, value: T) -> bool:
        """Whether the question itself holds the value."""

    @abstractmethod
    def likeliest(self, sentence: str, mentions: list[Mention[T]]) -> Mention[T]:
        """The last word on a sentence that still has several candidates."""

    def is_asked_for(self, sentence: str, mention: Mention[T]) -> bool:
        """Whether the value is of the kind that the question names, as "8 legs" may be."""
        return False

    def may_hold_what_is_asked(self, sentence: str) -> bool:
        """False only where `is_asked_for` must be, which spares reading the sentence's values."""
        return True

    @staticmethod
    def clean(text: str) -> str:
        return without_markup(text)

    def read(self, reply: str) -> Found[tuple[T, ...]] | None:
        marked = own_part(fold(reply), _CUES)
        text = _without_labels(self.clean(marked))
        if found := stated(text, self._in_statement, _CUES):
            return found
        sentences = [s for s in split_sentences(_before_asides(text)) if s[-1] != "?" or s == text]
        sentences = self._without_afterthoughts(sentences)
        return (
            self._fact(sentences, marked)
            or self._opening(sentences)
            or self._emphasised(marked)
            or self._closing(sentences)
        )

    def _fact(self, sentences: list[str], marked: str) -> Found[tuple[T, ...]] | None:
        """A fact is given once, and background follows. A sum would end with its result."""
        if len(sentences) < 2 or "**" in marked or not self.question.is_about_fact:
            return None
        for index, sentence in enumerate(sentences[:_MOST_SENTENCES]):
            if not self.may_hold_what_is_asked(sentence):
                continue
            wanted = [m for m in self.mentions(sentence) if self.is_asked_for(sentence, m)]
            if not wanted or all(self.is_given(mention.value) for mention in wanted):
                continue
            echo = self.question.echo(sentence)
            if any(
                (_goes_on(later) or self.question.echo(later) > echo) and self.mentions(later)
                for later in reversed(sentences[index + 1 :][-_MOST_SENTENCES:])
            ):
                return None
            found = self._in_sentence(sentence)
            doubts = SECOND_THOUGHT.search(" ".join(sentences[index:]).lower())
            return found.by("opening") if found and not doubts else None
        return None

    def _without_afterthoughts(self, sentences: list[str]) -> list[str]:
        """A last sentence that starts with "if" is one only after a result."""
        while len(sentences) > 1 and (added := _AFTERTHOUGHT.match(sentences[-1])):
            earlier = sentences[-2]
            settled = not added["supposes"] or _SETTLES.search(earlier) or CONCLUDES.search(earlier)
            if not (settled and any(map(self.mentions, sentences[-4:-1]))):
                break
            sentences = sentences[:-1]
        return sentences

    def _in_statement(self, content: str) -> Found[tuple[T, ...]] | None:
        sentence = first_sentence(content)
        if not (mentions := self.mentions(sentence)):
            return None
        first = mentions[0]
        leads = _LEAD_IN.fullmatch(sentence, 0, first.start) and not _leads_to_result(sentence)
        if leads and (len(mentions) == 1 or not self.is_given(first.value)):
            found = self._with_neighbours(sentence, mentions, first)
            if len(sentence) - first.end < 20 or not self.is_given(first.value):
                return found
        # "Answer:" may head the whole working.
        rest = _before_asides(content)[len(sentence) :]
        if not _EXPLAINS.match(rest) and (_WORKS_ON.search(rest) or CONCLUDES.search(rest)):
            return None
        return self._in_sentence(sentence)

    def _in_sentence(self, sentence: str) -> Found[tuple[T, ...]] | None:
        if not (mentions := self.mentions(sentence)):
            return None
        if not (candidates := asserted(sentence, mentions, self.is_given)):
            return None
        if len(candidates) > 1 and "=" not in sentence:
            candidates = self._on_topic(sentence, candidates) or candidates
        chosen = self.likeliest(sentence, candidates) if len(candidates) > 1 else candidates[0]
        return self._with_neighbours(sentence, mentions, chosen)

    def _on_topic(self, sentence: str, mentions: list[Mention[T]]) -> list[Mention[T]]:
        """Those whose clause repeats all that was asked, unless working follows."""
        if not self.question.is_repeated_in(sentence):
            return []
        return [
            mention
            for mention in mentions
            if self.question.is_repeated_in(_clause_of(sentence, mention, mentions))
            and not _goes_on(sentence[mention.end :])
        ]

    def _with_neighbours(
        self, sentence: str, mentions: list[Mention[T]], chosen: Mention[T]
    ) -> Found[tuple[T, ...]]:
        if len(mentions) == 1:
            return Found((chosen.value,), sentence[chosen.start : chosen.end])
        values = dict.fromkeys(mention.value for mention in mentions)
        same = [value for value in values if self.restates(chosen.value, value)]
        listed = listed_with(sentence, mentions, [m.start for m in mentions].index(chosen.start))
        hedged = any(mention.value not in same for mention in listed)
        first, last = (listed[0], listed[-1]) if hedged else (chosen, chosen)
        return Found((chosen.value, *same), sentence[first.start : last.end], hedged=hedged)

    def _opening(self, sentences: list[str]) -> Found[tuple[T, ...]] | None:
        """An answer that comes first, with its explanation or some background after it."""
        if len(sentences) < 2 or "=" in sentences[0]:
            return None
        first, rest = sentences[0], sentences[1:]
        if not (found := self._in_sentence(first)):
            return None
        after = " ".join(rest)
        if SECOND_THOUGHT.search(after.lower()):
            return None
        is_labelled = ":" in first and not _SETTLES.search(first)
        if len(terms(first.replace(found.text, ""))) <= 1 and not is_labelled:
            other = self._in_sentence(rest[0])
            frame = first.replace(found.text, "")
            listed = other and other != found and rest[0].replace(other.text, "") == frame
            return Found(found.value, found.text, "opening", found.hedged or bool(listed))
        if _EXPLAINS.match(after) and not self.is_given(found.value[0]):
            return found.by("opening")
        if _goes_on(after):
            return None
        others = [s for s in rest[-_MOST_SENTENCES:] if self.mentions(s)]
        if self.is_given(found.value[0]) and not (others and self.question.echo(first) > 0.8):
            return None
        leads = all(self.question.echo(first) >= self.question.echo(other) for other in others)
        echoes = self.question.echo(first) >= 0.5 or self.question.is_about_fact
        return found.by("opening") if leads and echoes else None

    def _emphasised(self, marked: str) -> Found[tuple[T, ...]] | None:
        """The last value in bold, unless working goes on after it."""
        if "**" not in marked:
            return None
        marked = _before_asides(marked)[-4 * LONGEST_SENTENCE :]
        for bold in reversed(list(_BOLD_SPAN.finditer(marked))):
            content = _without_labels(self.clean(bold[1]))
            if content.endswith(":") or not (found := self._in_sentence(content)):
                continue
            before, after = marked[: bold.start()], marked[bold.end() :]
            goes_on = "=" in after or CONCLUDES.search(after) or ALTERNATIVE.fullmatch(before[-4:])
            if goes_on or ALTERNATIVE.match(after) or self.is_given(found.value[0]):
                return None
            return found.by("bold")
        return None

    def _closing(self, sentences: list[str]) -> Found[tuple[T, ...]] | None:
        """The last value, unless it is only a remark after the conclusion."""
        last: tuple[str, Found[tuple[T, ...]]] | None = None
        for sentence in reversed(sentences[-_MOST_SENTENCES:]):
            if not (found := self._in_sentence(sentence)):
                if last is None and "=" in sentence:  # cut off in the middle of a sum
                    return None
                continue
            concludes = CONCLUDES.search(sentence)
            if last is None:
                if concludes or _WORKS_ON.search(sentence):
                    return found.by("conclusion" if concludes else "last mention")
                last = sentence, found
            elif concludes or "=" in sentence:
                closer = self.question.echo(sentence) > self.question.echo(last[0])
                if concludes and (closer or self.is_given(last[1].value[0])):
                    return found.by("conclusion")
                break
            elif self._answers_better(sentence, last[0]) and not self.is_given(found.value[0]):
                last = sentence, found
        return last[1].by("last mention") if last else None

    def _answers_better(self, earlier: str, later: str) -> bool:
        """It repeats what was asked, or in a list such as "Change: $8" its label does."""
        if ":" in earlier and ":" in later:
            return (
                self.question.echo(earlier.partition(":")[0])
                > 0
                == self.question.echo(later.partition(":")[0])
            )
        return (
            self.question.is_repeated_in(earlier)
            and not self.question.is_repeated_in(later)
            and len(terms(later)) > 4
        )

    def nearest_to_question(self, sentence: str, mentions: list[Mention[T]]) -> list[Mention[T]]:
        """Those whose clause repeats most of the question's words."""
        echoes = [
            self.question.echo(_clause_of(sentence, mention, mentions)) for mention in mentions
        ]
        return [m for m, echo in zip(mentions, echoes, strict=True) if echo == max(echoes)]


def _goes_on(text: str) -> bool:
    return any(words.search(text) for words in (_WORKS_ON, CONCLUDES, _SETTLES))


def _clause_of(sentence: str, mention: Mention[T], mentions: list[Mention[T]]) -> str:
    """The words around a value. Those between two values lead up to the second."""
    end = min((m.start for m in mentions if m.start >= mention.end), default=len(sentence))
    after, *next_clauses = _CLAUSE_END.split(sentence[mention.end : end])
    if end < len(sentence) and not next_clauses:
        after = after.strip().partition(" ")[0]
    return f"{_CLAUSE_END.split(sentence[: mention.start])[-1]} {after}"


def _leads_to_result(sentence: str) -> bool:
    """Whether the sentence works its way to a value, as "half of 36 = 18" does."""
    working = re.split(r"[,(;]", sentence, maxsplit=1)[0]
    return "=" in working[4:] and not GIVES_REASON.search(working)


def _without_labels(text: str) -> str:
    """No list numbers, citations or links. One numbered line alone may be "18. That is ..."."""
    if "\n" in text:
        unlisted, markers = _LIST_MARKER.subn("\n", f"\n{text}")
        text = unlisted if markers > 1 else text
    return (_CITATION.sub("", text) if "[" in text or "://" in text else text).strip()


def _before_asides(text: str) -> str:
    """The text before a check, a note or a list of sources, unless that finds a mistake."""
    if not (digit := re.search(r"\d", text)):
        return text
    lower = text.lower()
    aside = _ASIDE.search(lower, digit.end())
    if not aside or SECOND_THOUGHT.search(lower, aside.start()):
        return text
    return text[: aside.start()]
