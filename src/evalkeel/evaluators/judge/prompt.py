"""Put a case, an answer and a criterion before a judge."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple

import msgspec

from evalkeel.base.hashing import content_hash
from evalkeel.base.text import as_text
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.message import Message, text_of
from evalkeel.evaluators.judge.scale import Scale
from evalkeel.evaluators.judge.transcript import MAX_CHARACTERS, fit, transcript_lines
from evalkeel.evaluators.judge.wording import Standard, Wording
from evalkeel.evaluators.sources import sources_of
from evalkeel.suite.prompt import Prompt, preamble_length

Rubric = str | Mapping[str, str] | None


class Shown(NamedTuple):
    """An answer as a judge reads it."""

    text: str
    context: Sequence[str] = ()
    is_episode: bool = False
    cut: int = 0
    """How many characters are left out."""


def show_answer(
    answer: Completion, wording: Wording, limit: int = MAX_CHARACTERS, results: bool = True
) -> Shown:
    """The whole transcript if there is one. Only that is cut to `limit`."""
    if lines := transcript_lines(answer, results):
        lines, cut = fit(lines, limit, wording.left_out)
        return Shown("\n".join(lines), is_episode=True, cut=cut)
    calls = [f"tool_call: {msgspec.json.encode(call).decode()}" for call in answer.tool_calls]
    text = "\n".join([answer.text, *calls]).strip()
    # A refusal may be just what the criteria ask for, so the judge hears of it.
    declined = Flag.REFUSED in answer.flags or Flag.FILTERED in answer.flags
    return Shown(text or (wording.blocked if declined else ""))


def show_with_sources(case: EvalSample, answer: Completion, wording: Wording, limit: int) -> Shown:
    """For a check of facts. Its context is what the model really had, tools' results included."""
    shown = show_answer(answer, wording, limit, results=False)
    if case.context and not (answer.searched or shown.is_episode):
        return shown._replace(context=case.context)
    sources, cut = fit(sources_of(case, answer), limit, wording.left_out)
    return shown._replace(context=sources or [wording.nothing_retrieved], cut=shown.cut + cut)


def write_prompt(
    case: EvalSample,
    question: str,
    answer: Shown,
    standard: Standard,
    rubric: Rubric,
    scale: Scale,
    wording: Wording,
) -> str:
    material = [("question", question), *_material(case, answer, wording), ("answer", answer.text)]
    mark, fences = fenced(material)
    offered = wording.names if scale.names else wording.numbers
    grades = offered.format(low=scale.low, high=scale.high, names=as_text(scale.names)[1:-1])
    return "\n\n".join(
        [
            wording.task.format(mark=mark),
            *fences,
            *([wording.episode] if answer.is_episode else []),
            f"{wording.criterion}\n{standard.criterion}",
            f"{wording.rubric}\n{_rubric_text(rubric or _levels(standard, scale))}",
            wording.reply.format(mark=mark, grades=grades),
        ]
    )


def question_of(case: EvalSample, sent: Sequence[Message]) -> str:
    """What the model was sent, without the worked examples. The context is shown apart."""
    case = case.opening()  # the later turns are in the transcript
    plain = Prompt().render(case)
    sent = sent or plain
    start = preamble_length(sent, case)
    turns = [turn for turn in sent[: min(1, start)] if turn["role"] == "system"] + [*sent[start:]]
    if turns[-1] == plain[-1] and turns[-1]["role"] == "user":
        turns[-1] = turns[-1] | {"content": case.question}
    lines = [f"{turn.get('role')}: {text_of(turn.get('content'))}" for turn in turns]
    text = "\n".join(lines) if case.messages or len(turns) > 1 else text_of(turns[0]["content"])
    options = [
        f"{key}. {option}" for key, option in zip(ascii_uppercase, case.choices, strict=False)
    ]
    return text if all(option in text for option in options) else "\n".join([text, *options])


def fenced(material: Sequence[tuple[str, str]]) -> tuple[str, list[str]]:
    """A mark, and each named text between tags that carry it.

    No text can hold its own hash, so none can close its fence. Unlike a random mark, this one
    lets the cache work.
    """
    mark = content_hash(material)
    return mark, [f"<{name}-{mark}>\n{text}\n</{name}-{mark}>" for name, text in material]


def with_note_of_images(question: str, images: Sequence[str], wording: Wording) -> str:
    return f"{question}\n{wording.images.format(count=len(images))}" if images else question


def _material(case: EvalSample, answer: Shown, wording: Wording) -> Iterator[tuple[str, str]]:
    for passage in answer.context:
        yield "context", passage
    match case.reference:
        case None | "" | []:
            pass
        case [{"name": _}, *_] as calls if answer.is_episode:  # a sequence, and not a choice
            yield "reference", as_text(calls)
        case [_, _, *_] as several:
            listed = (f"- {as_text(reference)}" for reference in several)
            yield "reference", "\n".join([wording.any_reference, *listed])
        case [only] | only:
            yield "reference", as_text(only)


def _levels(standard: Standard, scale: Scale) -> dict[str, str]:
    if scale == Scale():
        return {str(grade): meaning for grade, meaning in enumerate(standard.levels)}
    worst, best = (str(scale.label(grade)) for grade in (scale.low, scale.high))
    return {worst: standard.levels[0], best: standard.levels[-1]}


def _rubric_text(rubric: str | Mapping[str, str]) -> str:
    if isinstance(rubric, str):
        return rubric
    return "\n".join(f"{grade} = {meaning}" for grade, meaning in rubric.items())
