"""Write a transcript for a judge, within a size limit and with every cut marked."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalkeel.base.text import as_text
from evalkeel.core.completion import Completion
from evalkeel.core.message import text_of
from evalkeel.core.transcript import RESULT_ROLES, Step, replies_of, steps_of
from evalkeel.runners.reasoning import split_reasoning

MAX_CHARACTERS = 60_000
_LEAST_KEPT = 200


class Fitted(NamedTuple):
    texts: list[str]
    cut: int
    """How many characters are left out."""


def transcript_lines(answer: Completion, results: bool = True) -> list[str]:
    """Each turn, call and result, ending with the answer. Empty if that is all that happened."""
    steps = steps_of(answer.transcript, answer.tool_calls)
    replies = replies_of(answer.transcript, answer.text)
    if not answer.transcript or not (steps or replies):
        return []
    events = list(_events(answer, steps, results))
    if len(replies) > len(replies_of(answer.transcript)):
        events.append(("assistant", answer.text))
    events += (_call(step) for step in steps if step.turn == len(answer.transcript))
    if events == [("assistant", answer.text)]:
        return []
    # Only a real turn starts at the margin, so no text can pass itself off as a tool's result.
    return ["\n    ".join(f"{label}: {text}".splitlines()) for label, text in events]


def _events(answer: Completion, steps: list[Step], results: bool) -> Iterator[tuple[str, str]]:
    answered = {step.result_turn: step for step in steps}
    made: dict[int, list[Step]] = {}
    for step in steps:
        made.setdefault(step.turn, []).append(step)
    for index, turn in enumerate(answer.transcript):
        role, text = str(turn.get("role")), text_of(turn.get("content"))
        if role not in RESULT_ROLES:
            text = split_reasoning(text)[0] if role == "assistant" else text
            yield from [(role, text)] if text.strip() else []
            yield from map(_call, made.get(index, ()))
        elif results:
            asked = answered.get(index)
            yield (f"tool result {asked.number}", asked.result or "") if asked else (role, text)


def _call(step: Step) -> tuple[str, str]:
    return f"tool call {step.number}", f"{step.call.name} {as_text(step.call.arguments)}"


def fit(texts: Sequence[str], limit: int, mark: str) -> Fitted:
    """The longest texts lose their middles. If that is not enough, so does the list.

    `mark` stands where something is left out, with the number of characters as `{count}`.
    """
    total = sum(map(len, texts))
    if total <= limit:
        return Fitted(list(texts), 0)
    note_size = len(mark.format(count=total))
    head, tail, room = 0, len(texts), limit - note_size
    while head < tail:
        from_start = head <= len(texts) - tail
        room -= min(len(texts[head if from_start else tail - 1]), _LEAST_KEPT + note_size)
        if room < 0:
            break
        head, tail = (head + 1, tail) if from_start else (head, tail - 1)
    kept = [*texts[:head], *texts[tail:]]

    def size(most: int) -> int:
        return note_size + sum(min(len(text), most + note_size) for text in kept)

    most = max(bisect_right(range(limit), limit, key=size) - 1, _LEAST_KEPT)
    cut = 0
    for index, text in enumerate(kept):
        if (over := len(text) - most) > note_size:
            kept[index] = text[: most // 2] + mark.format(count=over) + text[most // 2 + over :]
            cut += over
    if dropped := sum(map(len, texts[head:tail])):
        kept.insert(head, mark.format(count=dropped))
    return Fitted(kept, cut + dropped)
