"""The mathematical expression that a reply gives as its answer, as LaTeX."""

import re
from functools import cached_property

from evalkeel.base.language import HAN
from evalkeel.reading.candidates import Candidate
from evalkeel.reading.expression_notation import (
    FUNCTIONS,
    in_signs,
    is_mathematics,
    lettered_sections,
    parts,
    to_latex,
)
from evalkeel.reading.found import Found
from evalkeel.reading.lexicon import SECOND_THOUGHT
from evalkeel.reading.normalising import standardize as fold
from evalkeel.reading.normalising import without_markdown
from evalkeel.reading.numbers import is_bare_quantity
from evalkeel.reading.pipeline import Kind, without_labels
from evalkeel.reading.statements import own_part, statements
from evalkeel.reading.words import LONGEST_SENTENCE

_DELIMITED = re.compile(
    r"\$\$([^$]{1,600})\$\$|\\\[((?:(?!\\\[).){1,600}?)\\\]|\\\(((?:(?!\\\().){1,600}?)\\\)", re.S
)
_INLINE = re.compile(r"\$(?<!\\\$)((?:[^$]|(?<=\\)\$)+)\$(?<!\\\$)")
_JOINT = re.compile(r"\\text ?\{ ?(?:and|or|或|和) ?\}|,? ?(?:\b(?:and|or)\b|或者?|和|、) ?")
_PROSE = re.compile(
    rf"(?:(?<!\S)(?!(?:{FUNCTIONS})\b)(?:[A-Za-z][a-z']{{2,}}|(?i:is|so|of|to|be|we|it|as|in|by|at|if))"
    rf"(?![^\s,.:;])|[{HAN}。](?![{HAN}]*\}})|: )"
)
_HOLDS_MATH = re.compile(rf"[\d\\^+=<>π√∞]|\b(?:{FUNCTIONS})\b|^\W*[a-z]+\W*$|\w ?[-*/] ?\w")
_DEFINED = re.compile(
    r"\$?\\?\w{1,8}\$? ?(?:is (?:the|an?) |denotes|represents|[是为]\D|表示|代表)"
)
_SIGN_OF_FORMULA = re.compile(
    r"[√π^]|[\d)]!|\\(?!text|box|math|[dt]?frac\{\d+\}\{\d+\})[a-z]|sqrt|square root|squared|cubed"
)
_ADDS = re.compile(r",? (?:with|where|which has|for)\b|, ?(?:它的|其|约|about|approx)")
_ASKS_REWRITE = re.compile(r"simplify|factor|expand|evaluate|化简|分解|展开|计算", re.IGNORECASE)
_ASKS_FORMULA = re.compile(r"formula|公式|表达式", re.IGNORECASE)


def extract_expression(reply: str, question: str, key: str = "") -> Found[str] | None:
    """The answer as LaTeX. Where `key` has several values, they may be given one by one."""
    reader = _ExpressionReader(question)
    text = reader.clean(own_part(fold(reply)))
    said = statements(text)
    boxes = [to_latex(box.content) for box in said if box.rule == "boxed" and box.content]
    found = None if boxes and said[0].rule == "boxed" else reader.read(reply)
    if boxes and (not found or found.rule == "boxed"):
        answer = Found(boxes[0], boxes[0], "boxed")
    else:
        answer = found
    if not key or len(parts(key)) <= len(parts(answer.value if answer else "")):
        return answer
    if lettered_sections(key) and (sections := lettered_sections(text)):
        each = [extract_expression(section, question) for section in sections]
        joined = ", ".join(found.value for found in each if found)
        return Found(joined, joined, "part by part", any(f.hedged for f in each if f))
    if len(set(boxes)) > 1 and not SECOND_THOUGHT.search(text.lower()):
        joined = ", ".join(dict.fromkeys(reversed(boxes)))
        return Found(joined, joined, "boxed", unsure="the answer is spread over several boxes")
    return answer


def stated_formula(reply: str, question: str) -> Found[str] | None:
    """The answer that a reply states, if that is a formula such as 4! and no plain number."""
    if not _SIGN_OF_FORMULA.search(reply) or not (said := statements(fold(reply))):
        return None
    if not _SIGN_OF_FORMULA.search(said[0].content):
        return None
    found = extract_expression(reply, question)
    if not found or found.rule not in {statement.rule for statement in said}:
        return None
    value = parts(found.value)[0].sides[-1]
    is_number = is_bare_quantity(value) or (value.endswith("!") and found.rule != "boxed")
    return found if is_mathematics(value) and not is_number else None


def repeats_task(expression: str, question: str) -> bool:
    """Asked to simplify a formula, a reply that copies it is equal to the answer, but not right."""
    if not _ASKS_REWRITE.search(question):
        return False
    reader = _ExpressionReader(question)
    formulas = reader.find(reader.asked.rstrip("?"))
    return expression.replace(" ", "") in [formula.value.replace(" ", "") for formula in formulas]


def read_expression(written: str) -> str:
    """A reference as LaTeX, without any box or dollar signs around it."""
    boxes = [box.content for box in statements(written) if box.rule == "boxed"]
    return to_latex(boxes[0] if boxes else written) or written


def _inlined(text: str) -> str:
    """Each formula on one line, between single dollar signs."""
    return _DELIMITED.sub(lambda found: f"${' '.join(found[found.lastindex or 0].split())}$", text)


class _ExpressionReader(Kind[str]):
    def clean(self, reply: str) -> str:
        return without_labels(_inlined(in_signs(without_markdown(reply))))

    @cached_property
    def asked(self) -> str:
        """The question, with its LaTeX."""
        return self.clean(fold(self.question.written[-4 * LONGEST_SENTENCE :]))

    def find(self, sentence: str) -> list[Candidate[str]]:
        """Formulas that a comma, "and" or "or" joins are one answer: a set of solutions."""
        spans: list[tuple[int, int]] = []
        for start, end in [found.span() for found in _INLINE.finditer(sentence)] or _bare_spans(
            sentence
        ):
            gap = sentence[spans[-1][1] : start] if spans else ""
            joined = spans and (gap.strip() == "," or _JOINT.fullmatch(gap))
            spans.append((spans.pop()[0] if joined else start, end))
        if len(spans) > 1:  # "where m is the mass" only names a symbol
            spans = [span for span in spans if not _DEFINED.match(sentence, span[0])]
        return [Candidate(start, end, to_latex(sentence[start:end])) for start, end in spans]

    def is_given(self, value: str) -> bool:
        return value.replace(" ", "") in self.asked.replace(" ", "")

    def fit(self, sentence: str, candidate: Candidate[str]) -> int:
        """What follows "with" or "where" only adds to the formula before it."""
        is_formula = "=" in candidate.value and _ASKS_FORMULA.search(self.question.asking)
        return int(bool(is_formula or _ADDS.match(sentence, candidate.end)))


def _bare_spans(sentence: str) -> list[tuple[int, int]]:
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
