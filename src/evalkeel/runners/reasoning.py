"""Separate a reply's reasoning from its answer."""

import re

# A tag before a closing quote or backtick is being talked about.
_THINKING_TAG = re.compile(
    r"""<(/?)(think|thinking|reasoning|thought)>(?!`[^`]|`$|['"][\s),.\]}])""", re.IGNORECASE
)


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The answer without its reasoning blocks, and those blocks.

    A block that opens a line and never closes runs to the end. A chat template may open the
    first block itself, so a closing tag alone ends one too.
    """
    if "<" not in text:
        return text, None
    kept: list[str] = []
    thoughts: list[str] = []
    position = 0
    opening = None
    for tag in _THINKING_TAG.finditer(text):
        if not tag[1]:
            opening = opening or tag
        elif opening is None and not thoughts:
            thoughts.append(text[: tag.start()])
            position = tag.end()
        elif opening and opening[2].lower() == tag[2].lower():
            kept.append(text[position : opening.start()])
            thoughts.append(text[opening.end() : tag.start()])
            position, opening = tag.end(), None
    rest = text[position:]
    if opening and not text[position : opening.start()].rpartition("\n")[2].strip():
        rest = text[position : opening.start()]
        thoughts.append(text[opening.end() :])
    if not thoughts:
        return text, None
    answer = "".join(part.lstrip() for part in (*kept, rest))
    return answer, "\n\n".join(thought.strip() for thought in thoughts)
