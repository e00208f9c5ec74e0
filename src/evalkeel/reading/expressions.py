"""The mathematical expression that a reply gives as its answer, as LaTeX."""

import re
from functools import cached_property

from evalkeel.base.language import HAN
from evalkeel.reading import lexicon
from evalkeel.reading.candidates import Candidate, Role
from evalkeel.reading.expression_notation import (
    FUNCTIONS,
    NAME,
    RELATION,
    in_signs,
    is_mathematics,
    lettered_sections,
    parts,
    to_latex,
)
from evalkeel.reading.found import Found
from evalkeel.reading.normalising import standardize, without_markdown
from evalkeel.reading.numbers import is_bare_quantity
from evalkeel.reading.pipeline import Kind, Reply, without_labels
from evalkeel.reading.statements import statements
from evalkeel.reading.words import LONGEST_SENTENCE

_DELIMITED = re.compile(
    r"\$\$([^$]{1,600})\$\$|\\\[((?:(?!\\\[).){1,600}?)\\\]|\\\(((?:(?!\\\().){1,600}?)\\\)", re.S
)
_INLINE = re.compile(r"\$(?<!\\\$)((?:[^$]|(?<=\\)\$)+)\$(?<!\\\$)")
_JOINT = re.compile(r" ?, ?|,? ?(?:\b(?:and|or)\b|或者?|和|、) ?")
_PROSE = re.compile(
    rf"(?:(?<!\S)(?!(?:{FUNCTIONS})\b)(?:[A-Za-z][a-z']{{2,}}|(?i:is|so|of|to|be|we|it|as|in|by|at|if))"
    rf"(?![^\s,.:;])|[{HAN}。](?![{HAN}]*\}})|: )"
)
_HOLDS_MATH = re.compile(rf"[\d\\^+=<>π√∞]|\b(?:{FUNCTIONS})\b|^\W*[a-z]+\W*$|\w ?[-*/] ?\w")
_DEFINED = re.compile(
    r"\$?\\?\w{1,8}\$? ?(?:is (?:the|an?) |denotes|represents|[是为]\D|表示|代表)"
)
_ADDS = re.compile(r",? (?:with|where|which has|for)\b|, ?(?:它的|其|约|about|approx)")
_ASKS_REWRITE = re.compile(r"simplify|factor|expand|evaluate|化简|分解|展开|计算", re.IGNORECASE)
_ASKS_VALUE = re.compile(r"compute|calculate|what is|value of|的值|等于", re.IGNORECASE)
_ASKS_FORMULA = re.compile(
    r"formula|equation of|公式|表达式|的方程|不等式(?:是|的形式)", re.IGNORECASE
)
_SENTENCE = re.compile(r"\b(?:is|are|equals)\b|[是为]")


class Expressions(Kind[str]):
    def clean(self, reply: str) -> str:
        """Each formula on one line, between single dollar signs."""
        text = in_signs(without_markdown(reply))
        text = _DELIMITED.sub(lambda m: f"${' '.join(m[m.lastindex or 0].split())}$", text)
        # In LaTeX, [3] is the index of a root, and no citation.
        return text if "\\" in text else without_labels(text)

    def find(self, sentence: str) -> list[Candidate[str]]:
        """Formulas that a comma, "and" or "or" joins are one answer: a set of solutions."""
        spans: list[tuple[int, int]] = []
        for start, end in [found.span() for found in _INLINE.finditer(sentence)] or _bare(sentence):
            joined = spans and _JOINT.fullmatch(sentence, spans[-1][1], start)
            spans.append((spans.pop()[0] if joined else start, end))
        if len(spans) > 1:  # "where m is the mass" only names a symbol
            spans = [span for span in spans if not _DEFINED.match(sentence, span[0])]
        found, role = [], Role.STATED
        for start, end in spans:
            if latex := to_latex(sentence[start:end]):
                found.append(Candidate(start, end, latex, role))
            role = Role.ASIDE if _ADDS.match(sentence, end) else role
        return found

    def is_given(self, value: str) -> bool:
        return _squeezed(value) in self.given

    def fit(self, sentence: str, candidate: Candidate[str]) -> int:
        if NAME.fullmatch(candidate.value):
            return -1
        relates = re.search(RELATION, candidate.value)
        return int(bool(relates and _ASKS_FORMULA.search(self.question.asking)))

    def read(self, reply: str) -> Found[str] | None:
        """A box is taken whole, since its words and commas are part of the answer."""
        text = Reply(self, reply).text
        boxes = _boxes(text)
        found = None if boxes and statements(text)[0].rule == "boxed" else super().read(reply)
        if boxes and (not found or found.rule == "boxed"):
            return Found(boxes[0], boxes[0], "boxed")
        if found and found.rule == "last mention" and set(found.rivals) - {found.value}:
            return found.but(unsure="the reply gives several values, and marks none as its answer")
        return found

    def read_for(self, key: str, reply: str) -> Found[str] | None:
        """Where the key has several values, the reply may give them one by one."""
        found = self.read(reply)
        if len(parts(key)) <= len(parts(found.value if found else "")):
            return found
        text = Reply(self, reply).text
        if lettered_sections(key) and (sections := lettered_sections(text)):
            each = [part for section in sections if (part := self.read(section))]
            joined = ", ".join(part.value for part in each)
            return Found(joined, joined, "part by part", any(part.hedged for part in each))
        boxes = list(dict.fromkeys(reversed(_boxes(text))))
        if len(boxes) > 1 and not lexicon.SECOND_THOUGHT.search(text.lower()):
            joined = ", ".join(boxes)
            return Found(joined, joined, "boxed", unsure="the answer is spread over several boxes")
        return found

    def read_key(self, written: str) -> Found[str]:
        """Of a sentence such as "The sides are $3$ cm and $4$ cm", the values in it."""
        boxes = _boxes(written)
        latex = boxes[0] if boxes else to_latex(written) or written
        text = self.clean(standardize(written[:LONGEST_SENTENCE]))
        if boxes or not _SENTENCE.search(text) or lexicon.NEGATES.search(text):
            return Found(latex, latex)
        values = [c.value for c in self.find(text) if not NAME.fullmatch(c.value)]
        if not values or "\\text" in written:
            return Found(latex, latex)
        return Found(", ".join(values), latex, unsure="only the values in the key were compared")

    @cached_property
    def given(self) -> list[str]:
        """The question's own formulas."""
        text = self.clean(standardize(self.question.written[-LONGEST_SENTENCE:]))
        return [_squeezed(formula.value) for formula in self.find(text.rstrip("?"))]


def extract_expression(reply: str, question: str) -> Found[str] | None:
    return Expressions(question).read(reply)


def stated_formula(reply: str, question: str) -> Found[str] | None:
    """The answer, if that is a formula such as 4! and no plain number."""
    if not (found := extract_expression(reply, question)):
        return None
    value = parts(found.value)[0].sides[-1]
    is_exclamation = found.text.endswith("!") and found.rule != "boxed"
    return None if is_exclamation or is_bare_quantity(value) or not is_mathematics(value) else found


def repeats_task(latex: str, question: str) -> bool:
    """A copy of the formula that is to be worked out equals the key, but is no answer."""
    given = Expressions(question).given
    if _ASKS_REWRITE.search(question):
        return _squeezed(latex) in given
    is_last = given[-1:] == [_squeezed(latex)] and not is_bare_quantity(latex)
    return is_last and bool(_ASKS_VALUE.search(question))


def _squeezed(latex: str) -> str:
    return re.sub(r"[ {}]", "", latex)


def _boxes(text: str) -> list[str]:
    """The latest first."""
    boxes = (to_latex(said.content) for said in statements(text) if said.rule == "boxed")
    return list(filter(None, boxes))


def _bare(sentence: str) -> list[tuple[int, int]]:
    """The stretches between words of prose that hold mathematics."""
    words = [word.span() for word in _PROSE.finditer(sentence)]
    starts, ends = [0, *(end for _, end in words)], [*(start for start, _ in words), len(sentence)]
    spans = []
    for start, end in zip(starts, ends, strict=True):
        piece = sentence[start:end].strip(" \n.,:;")
        if _HOLDS_MATH.search(piece) and not (words and piece in ("a", "I")):
            start = sentence.index(piece, start)
            spans.append((start, start + len(piece)))
    return spans
