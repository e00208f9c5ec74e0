"""Separate a reply's reasoning from its answer."""

import re
from functools import cache
from typing import NamedTuple


class _Marks(NamedTuple):
    """How one family of models marks its reasoning. The texts are regular expressions."""

    opening: str
    closing: str
    around_answer: str | None = None
    """Marks that frame the answer, and are no part of it."""
    closes_alone: bool = True
    """Whether the closing mark alone ends reasoning that a chat template opened."""
    opens_alone: bool = True
    """Whether the opening mark alone starts reasoning that was cut off."""


def _literal(opening: str, closing: str, *around_answer: str) -> _Marks:
    frame = "|".join(map(re.escape, around_answer))
    return _Marks(re.escape(opening), re.escape(closing), frame or None)


_TAGS = ("think", "thinking", "reasoning", "thought", "seed:think", "mm:think", "longcat_think")
# Patterns start with a plain "<", since `re` then scans many times as fast.
_NEXT_MESSAGE = r"<(?:\|end\|>\s?<)?(?:\|start\|>assistant<)?"
_FINAL_CHANNEL = rf"{_NEXT_MESSAGE}\|channel\|>final(?: ?(?:<\|constrain\|>)?json)?<\|message\|>"
_HARMONY_FRAME = rf"{_FINAL_CHANNEL}|<\|(?:return|end)\|>"
_MARKS = (
    *(_Marks(f"<(?i:{tag})>", f"</(?i:{tag})>") for tag in _TAGS),
    _literal("[THINK]", "[/THINK]"),  # Magistral
    _literal("◁think▷", "◁/think▷"),  # Kimi
    _literal("<|channel>thought", "<channel|>", "<turn|>"),  # Gemma 4
    _literal("<unused94>thought", "<unused95>"),  # MedGemma
    _literal("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    _literal(  # OpenThinker, Sky-T1
        "<|begin_of_thought|>", "<|end_of_thought|>", "<|begin_of_solution|>", "<|end_of_solution|>"
    ),
    _Marks(  # Command
        r"<\|START_THINKING\|>", r"<\|END_THINKING\|>", r"<\|(?:START|END)_(?:RESPONSE|TEXT)\|>"
    ),
    _Marks(  # Kimi K3
        r"<\|open\|>think<\|sep\|>",
        r"<\|close\|>think<\|sep\|>",
        r"<\|(?:open|close)\|>(?:response|message)<\|sep\|>",
    ),
    _Marks(  # Solar Open
        r"<\|think\|>", r"<\|end\|>", r"<\|begin\|>assistant|<\|(?:content|end)\|>", False
    ),
    # gpt-oss: each message that is neither final nor addressed to one of the case's tools.
    _Marks(
        r"<(?:\|start\|>assistant<|(?<!\w<))\|channel\|>(?:analysis|commentary)"
        r"(?: to=(?!functions)[\w. ]{1,60}(?:<\|constrain\|>\w{1,9})?)?<\|message\|>",
        r"<\|(?:end|call)\|>|(?=<\|(?:start|channel)\|>)",
        _HARMONY_FRAME,
        closes_alone=False,
    ),
    _Marks(r"\A(?!)", _FINAL_CHANNEL, _HARMONY_FRAME),  # it has no opening of its own
    # These are ordinary words, so they open reasoning only at the very start, and if it is closed.
    _Marks(r"\Aanalysis", "assistantfinal", None, False, False),  # gpt-oss without special tokens
    _Marks(  # Granite 3
        r"\AHere(?: is|'s) my thought process:", "Here(?: is|'s) my response:", None, False, False
    ),
    _Marks(  # Apriel
        r"\AHere are my reasoning steps:",
        r"\[BEGIN FINAL RESPONSE\]",
        r"\[END FINAL RESPONSE\]|<\|end\|>",
        opens_alone=False,
    ),
)
# Most replies have no mark, and this test is much quicker than looking for each.
_SIGNS = ("<", "◁", "THINK]", "[BEGIN", "my response:", "assistantfinal")

_QUOTE_AFTER = re.compile(r"""`(?:[^`]|$)|['"](?:[\s),.\]}]|$)|[”’」]""")
_WORD_BEFORE = re.compile(r"[\w,、] ?\Z")
_ARTICLE_BEFORE = re.compile(r"\b(?:[Tt]he|an?|with|between|opening|closing) \Z")
_NAME_AFTER = re.compile(
    r" (?:tag|token|mark|marker|block)s?\b| ?(?:标签|标记)| ?(?:and|or|[和与或…]|\.\.\.) ?[<\[◁]"
)
_LOOK_BACK = 12


def split_reasoning(text: str, prompt_end: str = "") -> tuple[str, str | None]:
    """The answer without its reasoning blocks, and those blocks.

    A block that opens a line and never closes runs to the end. A chat template may open the
    first block itself, so a closing mark alone ends one too. Where the rendered prompt is known,
    `prompt_end` shows that even if the reply was cut off before the closing mark.
    """
    opened = _left_open(prompt_end) if prompt_end else None
    if not opened and not any(map(text.__contains__, _SIGNS)):
        return text, None
    blocks = _blocks(text, opened)
    if not blocks:
        return text, None
    starts, ends = [0, *(b.end for b in blocks)], [*(b.start for b in blocks), len(text)]
    answer = "".join(text[start:end].lstrip() for start, end in zip(starts, ends, strict=True))
    for frame in dict.fromkeys(filter(None, (block.marks.around_answer for block in blocks))):
        answer = re.sub(frame, "", answer).strip()
    return answer, "\n\n".join(block.thought.strip() for block in blocks)


class _Block(NamedTuple):
    start: int
    end: int
    thought: str
    marks: _Marks


def _blocks(text: str, opened: _Marks | None) -> list[_Block]:
    blocks: list[_Block] = []
    if opened:
        blocks.append(_closed_block(text, opened, 0, 0) or _Block(0, len(text), text, opened))
    never_closed: set[_Marks] = set()  # so that the rest of the text is searched once for each
    mentioned: set[_Marks] = set()
    for mark, marks, opens in _marks_in(text):
        start, end = mark.span()
        position = blocks[-1].end if blocks else 0
        if start < position or _is_quoted(mark):
            continue
        if _is_named(mark):
            mentioned.add(marks)
        elif not opens:
            if not blocks and (marks not in mentioned or _starts_line(text, start, 0)):
                blocks.append(_Block(0, end, text[:start], marks))
        elif marks not in never_closed and (block := _closed_block(text, marks, start, end)):
            blocks.append(block)
        else:
            never_closed.add(marks)
            if marks.opens_alone and _starts_line(text, start, position):
                blocks.append(_Block(start, len(text), text[end:], marks))
    return blocks


def _closed_block(text: str, marks: _Marks, start: int, inside: int) -> _Block | None:
    for closing in re.compile(marks.closing).finditer(text, inside):
        if not (_is_quoted(closing) or _is_named(closing)):
            return _Block(start, closing.end(), text[inside : closing.start()], marks)
    return None


def _marks_in(text: str) -> list[tuple[re.Match[str], _Marks, bool]]:
    """Each mark that may bound a block, in order, and whether it is an opening one."""
    found = [
        (mark, marks, opens)
        for pattern, marks, opens in _patterns()
        for mark in pattern.finditer(text)
    ]
    return sorted(found, key=lambda item: item[0].start())


@cache
def _patterns() -> list[tuple[re.Pattern[str], _Marks, bool]]:
    return [
        *((re.compile(marks.opening), marks, True) for marks in _MARKS),
        *((re.compile(marks.closing), marks, False) for marks in _MARKS if marks.closes_alone),
    ]


def _left_open(prompt_end: str) -> _Marks | None:
    """The marks of the block that a prompt's last words open."""
    last_line = prompt_end.rstrip().rpartition("\n")[2]
    ending = (
        m for mark, m, opens in _marks_in(last_line) if opens and mark.end() == len(last_line)
    )
    return next(ending, None)


def _starts_line(text: str, start: int, previous_end: int) -> bool:
    while start > previous_end and text[start - 1] in " \t":
        start -= 1
    return start == previous_end or text[start - 1] in "\r\n"


def _is_quoted(mark: re.Match[str]) -> bool:
    return bool(_QUOTE_AFTER.match(mark.string, mark.end()))


def _is_named(mark: re.Match[str]) -> bool:
    """Whether a sentence talks about the mark, as "the <think> tag" does."""
    text, start = mark.string, mark.start()
    before = text[max(start - _LOOK_BACK, 0) : start]
    if _ARTICLE_BEFORE.search(before):
        return text[mark.end() : mark.end() + 1] in ("", " ", ",", ".")
    return bool(_WORD_BEFORE.search(before) and _NAME_AFTER.match(text, mark.end()))
