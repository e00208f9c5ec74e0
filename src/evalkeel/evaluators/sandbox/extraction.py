"""Take the code from an answer."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent, indent
from types import UnionType
from typing import NamedTuple

from evalkeel.evaluators.sandbox.syntax import compiles, parse, syntax_error, unix_lines

_FENCE = re.compile(r"(?:^[ \t]*|(?<=[:：])[ ]?)(?P<bar>`{3,}|~{3,})[ ]?(?P<info>[^`\n]*)$")
_PYTHON = re.compile(r"(?:py(?:thon)?[\d.]*\b.*)?", re.IGNORECASE)
_CODE_START = re.compile(r"^(?:(?:async )?def \w|class \w|import \w|from [\w.]+ import |@\w)", re.M)
_INLINE = re.compile(r"`(?:python )?(def \w[^`\n]*)`")
# To Python, a line of Chinese without punctuation is a name.
_CHINESE_LINE = re.compile(r"\A[\u4e00-\u9fff]\w*\n|\n[\u4e00-\u9fff]\w*\s*\Z")
_DEFINITIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_ASSIGNMENTS = ast.Assign | ast.AnnAssign
# How an answer introduces code that it advises against. A mere mention of a fault is not enough.
_COUNTER_EXAMPLE = re.compile(
    r"(?:common|typical|frequent|classic|easy|tempting)\W+(?:\w+ )?"
    r"(?:mistake|error|pitfall|bug|trap)"
    r"|(?:wrong|incorrect|buggy|broken|bad|faulty|flawed) "
    r"(?:version|way|code|example|approach|implementation|solution|attempt|one)"
    r"|counter-?example|anti-?pattern|not to (?:do|write)|❌|avoid (?:this|writing|doing)"
    r"|(?:do not|don['’]t|never|shouldn['’]t|should not) (?:do|write|use)"
    r"(?: it| this| the following| something|\W*:)"
    r"|(?:would|will) (?:be (?:wrong|incorrect|a mistake)|fail|not work)|(?:won|wouldn)['’]t work"
    r"|(?:this|following|below)(?: \w+)? "
    r"(?:is (?:wrong|incorrect)|does(?: not|n['’]t) work|fails)\W*:"
    r"|(?:often|mistakenly|wrongly|be tempted to) write|your original"
    r"|^\W*(?:wrong|incorrect|bad|buggy)\W*(?:[:(-]|$)"
    r"|(?:常见|典型|易犯|容易犯)的?(?:错误|误区|坑)|错误的?(?:写法|示例|示范|做法|版本|实现|代码|例子)"
    r"|反例|反面|(?:不要|别|不能|不应该?|避免|切勿)(?:这样|这么|写成)|[误错]写成|写法是错",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"\b(?:fix\w*|correct(?:ed|ion|ly)?|right|better|improved|revised|final|instead(?! of)|avoids"
    r"|avoiding|to avoid (?:a|the|this|that)|without|so use|here(?: i|['’])s (?:my|the new))\b|✅"
    # What speaks of the code before it does not describe the code after it.
    r"|(?<!like the )\b(?:above|previous|earlier|my first)\b|上面|上述|以上|之前|刚才"
    r"|修[正复改]|[改更纠]正|改[为成进]|(?<!不)正确|应该写|最终|为了?避免|避免了|[可能]以?避免",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_COMMENTS = re.compile(r"^(?=#)(?<!\A)", re.MULTILINE)
_LONGEST_INTRODUCTION = 400
_MAX_CUTS = 5
_MAX_DRAFTS = 20


class Code(NamedTuple):
    text: str
    """What was taken from the answer."""
    rule: str
    program: str
    """`text`, joined to the starter if it continues it."""
    support: tuple[str, ...] = ()
    """Run before the program. A piece that fails is passed over."""

    @property
    def everything(self) -> str:
        return "\n".join([*self.support, self.program])


def extract_code(answer: str, function: str | None, starter: str = "") -> Code | None:
    """The last code that defines `function`, or else code that continues `starter`."""
    answer, starter = unix_lines(answer), unix_lines(starter)
    # Fences inside a program's own strings are not Markdown.
    fenced = [] if "```" in answer and compiles(answer) else list(_fenced(answer))
    blocks = _without_counter_examples(fenced, function)
    rule = "fenced block" if blocks else "whole answer"
    candidates = blocks or [_CHINESE_LINE.sub("", answer)]
    if blocks and starter and _is_indented(answer):
        candidates = [answer.partition("```")[0], *blocks]
    defining = [text for text in candidates if _defines(text, function)]
    if defining := defining or ([] if function or starter else blocks):
        chosen = _last_in_full(defining, function)
        if starter and _is_indented(chosen) and (code := _continuation(chosen, starter, function)):
            return code
        text = _without_prose(dedent(chosen)) or dedent(chosen)
        pieces = [("", piece) for piece in _COMMENTS.split(text)]
        if function and compiles(advised := "".join(_without_counter_examples(pieces, function))):
            text = advised
        # Drafts count too, since a correction often leaves out their imports.
        position = candidates.index(chosen)
        earlier, later = candidates[:position], candidates[position + 1 :]
        helpers = [
            *_statements(earlier, _DEFINITIONS | _ASSIGNMENTS, function),
            *_statements([b for b in later if _defines(b, None)], _ASSIGNMENTS, function),
            *_statements(later, _DEFINITIONS, function),
        ]
        return Code(text, rule, text, (_alone(starter), *helpers))
    continuations = (_continuation(text, starter, None) for text in reversed(candidates))
    if starter and (code := next(filter(None, continuations), None)):
        return code
    inline = [text for text in _INLINE.findall(answer) if _defines(text, function)]
    return Code(inline[-1], "inline code", inline[-1], (_alone(starter),)) if inline else None


def _without_counter_examples(blocks: list[tuple[str, str]], function: str | None) -> list[str]:
    """Once there is a solution, leave out the definitions that the answer itself calls wrong.

    Only the answer's words decide, never the tests, so two tries do not give two chances.
    """
    kept: list[str] = []
    solved = False
    for introduction, block in blocks:
        defines = _defines(block, function)
        if not (solved and defines and _advises_against(introduction, block)):
            kept.append(block)
            solved |= defines
    return kept


def _advises_against(introduction: str, block: str) -> bool:
    sentences = _SENTENCE_END.split(introduction[-_LONGEST_INTRODUCTION:].strip())
    last = next(filter(None, reversed(sentences)), "")
    comment = block.lstrip().partition("\n")[0].partition("#")[2][:_LONGEST_INTRODUCTION]
    labels = [*last.split("\n"), comment]
    return any(map(_COUNTER_EXAMPLE.search, labels)) and not any(map(_CORRECTION.search, labels))


def _last_in_full(blocks: list[str], function: str | None) -> str:
    """The last block, passing over those that only quote or abridge an earlier one."""
    *earlier, last = blocks[-_MAX_DRAFTS:]
    quoted = any(f"{last.strip()}\n " in block for block in earlier) and "return" not in last
    if earlier and (quoted or _is_stub(last, function)):
        return _last_in_full(earlier, function)
    return last


def _is_stub(block: str, function: str | None) -> bool:
    with suppress(SyntaxError):
        for node in parse(dedent(block)).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == function:
                values = (s.value if isinstance(s, ast.Expr) else s for s in node.body)
                return all(isinstance(value, ast.Pass | ast.Constant) for value in values)
    return False


def _fenced(answer: str) -> Iterator[tuple[str, str]]:
    """The Python blocks, each with the text that leads up to it. The last may be left open."""
    prose: list[str] = []
    lines = iter(answer.split("\n"))
    for line in lines:
        if opening := _FENCE.search(line):
            body = []
            for inner in lines:
                code, bar, rest = inner.partition(opening["bar"])
                closes = bool(bar) and not rest.strip(bar[0] + " \t")
                body.append(code if closes else inner)
                if closes:
                    break
            if _PYTHON.fullmatch(opening["info"].strip()) and (block := "\n".join(body).rstrip()):
                yield "\n".join([*prose, line[: opening.start()]]), block
            prose = []
        else:
            prose.append(line)


def _defines(text: str, function: str | None) -> bool:
    if "\n" not in text.strip() and text.endswith(":"):
        return False  # A signature alone, quoted in an explanation.
    name = re.escape(function) if function else r"\w+"
    pattern = rf"^[ \t]*(?:(?:async )?def|class) +{name} *[(:\[]"
    assigned = rf"|^{name} *= *[A-Za-z_(]" if function else ""
    return bool(re.search(pattern + assigned, text, re.MULTILINE))


def _is_indented(text: str) -> bool:
    return text.lstrip("\n").startswith((" ", "\t"))


def _continuation(text: str, starter: str, function: str | None) -> Code | None:
    """`text` as the rest of the starter's last block. Its indentation may have been lost."""
    if not text.strip() or (function and _restates(text, starter, function)):
        return None
    head = starter.rstrip(" \t").removesuffix("\n") + "\n"
    margin = _next_margin(starter)
    forms = [text] if _is_indented(text) else []
    for body in (*forms, indent(dedent(text), margin), margin + text):
        if program := _without_prose(head + body, keep=len(head)):
            return Code(program[len(head) :], "continues the starter", program)
    return Code(text, "continues the starter", head + text) if forms else None


def _restates(text: str, starter: str, function: str) -> bool:
    """Whether indented text is a whole definition, as in a list, and not a method or a body."""
    return f"\ndef {function}(" in f"\n{starter}" and compiles(dedent(text))


def _next_margin(starter: str) -> str:
    last = starter.rstrip().rpartition("\n")[2]
    return last[: len(last) - len(last.lstrip())] + ("    " if last.endswith(":") else "")


def _without_prose(text: str, keep: int = 0) -> str | None:
    """The code between the sentences around it, if that compiles. `keep` characters are code."""
    start = None if keep or compiles(text) else _CODE_START.search(text)
    code = text[start.start() :] if start else text
    for _ in range(_MAX_CUTS):
        if not (error := syntax_error(code)):
            return code
        lines, faulty = code.split("\n"), (error.lineno or 1) - 1
        line = "".join(lines[faulty : faulty + 1])
        code = "\n".join(lines[:faulty])
        if _is_indented(line) or _CODE_START.match(line) or len(code.rstrip()) <= keep:
            break
    return None


def _alone(starter: str) -> str:
    """The starter as a program of its own, for its imports and helpers."""
    closed = f"{starter.rstrip()}\n{_next_margin(starter)}pass"
    return next(filter(compiles, (starter, closed)), "")


def _statements(blocks: list[str], kinds: UnionType, function: str | None) -> Iterator[str]:
    """The blocks' statements of these kinds, except examples that would call a draft."""
    for block in blocks:
        with suppress(SyntaxError, RecursionError):
            for node in parse(dedent(block)).body:
                if isinstance(node, kinds):
                    source = ast.unparse(node)
                    if isinstance(node, _DEFINITIONS) or f"{function}(" not in source:
                        yield source
