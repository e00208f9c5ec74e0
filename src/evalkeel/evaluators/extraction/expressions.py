"""The mathematical expression that a reply gives as its answer, as LaTeX."""

import re

from evalkeel.base.language import HAN
from evalkeel.evaluators.extraction.mentions import Mention
from evalkeel.evaluators.extraction.prose import Reader
from evalkeel.reading.found import Found
from evalkeel.reading.normalising import standardize as fold
from evalkeel.reading.normalising import without_markdown
from evalkeel.reading.statements import stated

FUNCTIONS = "sqrt|arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|ln|exp|pi"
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
_ADDS = re.compile(r",? (?:with|where|which has|for)\b|, ?(?:它的|其|约|about|approx)")
_ASKS_REWRITE = re.compile(r"simplify|factor|expand|evaluate|化简|分解|展开|计算", re.IGNORECASE)
_ASKS_FORMULA = re.compile(r"formula|公式|表达式", re.IGNORECASE)
# Text that was escaped for JSON twice. In a matrix, two backslashes end a row.
_DOUBLED = re.compile(r"\\(\\[a-z]{2})")
_SYMBOLS = {"π": r"\pi ", "×": r"\times ", "·": r"\cdot ", "÷": r"\div ", "∞": r"\infty "}
_SYMBOLS |= {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "±": r"\pm ", "∪": r"\cup ", "**": "^"}
_SYMBOLS |= {"<=": r"\le ", ">=": r"\ge ", "√": "sqrt", "根号": "sqrt", "°": r"^\circ", "$": ""}
_TO_LATEX = [
    (re.compile(r"(?:^|(?<=[=∪∩] )|(?<=[=∪∩]))\{([^{}]*,[^{}]*)\}"), r"\\{\1\\}"),
    (re.compile(r"(?<=[\d})i] )(?:≈|\\approx).*|(?<=[\d})i])(?:≈|\\approx).*"), ""),
    (re.compile(r"≈|\\approx"), "="),
    (re.compile(r"(?<!\\)sqrt ?(?:\(((?:[^()]|\([^()]*\))*)\)|([\d.]+|[a-z]))"), r"\\sqrt{\1\2}"),
    (re.compile(r"\^(?:\(((?:[^()]|\([^()]*\))*)\)|(-?\d[\d.]+|-\w))"), r"^{\1\2}"),
    (re.compile(rf"(?<![\\a-z])({FUNCTIONS})(?![a-z]{{2}})"), r"\\\1 "),
]


def extract_expression(reply: str, question: str) -> Found[tuple[str, ...]] | None:
    return _ExpressionReader(question).read(reply)


def repeats_task(expression: str, question: str) -> bool:
    """Asked to simplify a formula, a reply that copies it is equal to the answer, but not right."""
    if not _ASKS_REWRITE.search(question):
        return False
    reader = _ExpressionReader(question)
    formulas = reader.mentions(reader.question.text.rstrip("?"))
    return expression.replace(" ", "") in [formula.value.replace(" ", "") for formula in formulas]


def read_expression(written: str) -> str | None:
    """A reference as LaTeX, without any box or dollar signs around it."""
    text = _inlined(fold(written))
    boxed = stated(text, lambda content: Found(content, content))
    text = _JOINT.sub(", ", boxed.value if boxed else text)
    return (
        None if _PROSE.search(text) and " " in text and "$" not in text else to_latex(text) or None
    )


def to_latex(expression: str) -> str:
    """Plain spellings, such as sqrt(2) and x**10, in LaTeX. A rounded value after ≈ is dropped."""
    expression = _JOINT.sub(", ", expression).replace("\\$", "")
    if "\\begin" not in expression:
        expression = _DOUBLED.sub(r"\1", expression)
    for symbol, latex in _SYMBOLS.items():
        expression = expression.replace(symbol, latex)
    for pattern, latex in _TO_LATEX:
        expression = pattern.sub(latex, expression)
    return expression.strip(" .,")


def _inlined(text: str) -> str:
    """Each formula on one line, between single dollar signs."""
    return _DELIMITED.sub(lambda found: f"${' '.join(found[found.lastindex or 0].split())}$", text)


class _ExpressionReader(Reader[str]):
    @staticmethod
    def clean(text: str) -> str:
        return _inlined(without_markdown(text))

    def mentions(self, text: str) -> list[Mention[str]]:
        """Formulas that a comma, "and" or "or" joins are one answer: a set of solutions."""
        spans: list[tuple[int, int]] = []
        for start, end in [found.span() for found in _INLINE.finditer(text)] or _bare_spans(text):
            gap = text[spans[-1][1] : start] if spans else ""
            joined = spans and (gap.strip() == "," or _JOINT.fullmatch(gap))
            spans.append((spans.pop()[0] if joined else start, end))
        if len(spans) > 1:  # "where m is the mass" only names a symbol
            spans = [span for span in spans if not _DEFINED.match(text, span[0])]
        return [Mention(start, end, to_latex(text[start:end])) for start, end in spans]

    def is_asked_for(self, sentence: str, mention: Mention[str]) -> bool:
        return "=" in mention.value and bool(_ASKS_FORMULA.search(self.question.asking))

    def restates(self, one: str, other: str) -> bool:
        return one == other

    def is_given(self, value: str) -> bool:
        return value.replace(" ", "") in self.question.text.replace(" ", "")

    def likeliest(self, sentence: str, mentions: list[Mention[str]]) -> Mention[str]:
        """The last, though what follows "with" or "where" only adds to the one before."""
        added_to = [mention for mention in mentions if _ADDS.match(sentence, mention.end)]
        return (added_to or mentions)[-1]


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
