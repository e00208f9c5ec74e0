"""GitHub's Markdown. Foreign text goes in code spans, where it cannot link, mention or be HTML."""

import re
from collections.abc import Iterable, Sequence

from evalkeel.report.text import one_line

# A tool's name keeps its code span, which holds nothing that could end the span early.
_MARKUP = re.compile(r"((?<= )`[\w.-]+`(?!`))|[\\`*_\[\]<>|~&#!$]")


def code(value: object, width: int = 200) -> str:
    text = one_line(value, width)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}" if text else ""


def prose(text: str) -> str:
    """A sentence of ours that quotes names. A zero-width space stops mentions and bare links."""
    escaped = _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", one_line(text, 2000))
    return re.sub(r"@|:(?=//)|www(?=\.)", "\\g<0>\u200b", escaped)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> str:
    """The cells are Markdown already. Those after the first `text_columns` are aligned right."""
    rule = ["---" if index < text_columns else "--:" for index in range(len(headings))]
    lines = (
        " | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, rule, *rows)
    )
    return "\n".join(f"| {line} |" for line in lines)


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
