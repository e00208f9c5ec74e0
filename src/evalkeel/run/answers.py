"""Where a run's answers come from: a model, the suite's own `response`, or an earlier run."""

import asyncio
from typing import Protocol

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.lines import LineFile
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag, Request, Usage
from evalkeel.evaluators.text.refusals import looks_like_refusal
from evalkeel.record.directory import ROWS, RunRecord
from evalkeel.record.row import Row, decode_row
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.errors import ModelError
from evalkeel.runners.reasoning import split_reasoning
from evalkeel.suite.prompt import Prompt


class Answers(Protocol):
    concurrency: int
    paid: bool

    def check(self, case: EvalSample) -> None:
        """Raise `InputError` if this case could get no answer."""

    async def get(self, case: EvalSample, repeat: int) -> Completion:
        """The answer with its reasoning set apart, or a `ModelError`."""


class ModelAnswers:
    paid = True

    def __init__(self, client: ModelClient, prompt: Prompt) -> None:
        self.client = client
        self.concurrency = client.concurrency
        self._prompt = prompt
        self._has_variables = bool(prompt.variables())
        if prompt.template is not None and not self._has_variables:
            raise InputError(
                "the prompt template uses nothing of the case, so every case would ask the same. "
                "Put {{ prompt }} in it, or give the text as the system prompt."
            )

    def check(self, case: EvalSample) -> None:
        if self._has_variables:
            self._prompt.render(case)
        elif not (case.prompt or case.messages):
            others = ", ".join(f"'{key}'" for key in list(case.metadata)[:10])
            raise InputError(
                f"it has no prompt among its keys ({others}). Name the question's column with "
                "--map prompt=COLUMN, or use a template that reads them."
            )

    def request(self, case: EvalSample, repeat: int) -> Request:
        return Request(self._prompt.render(case), case.tools, repeat)

    async def get(self, case: EvalSample, repeat: int) -> Completion:
        return _tidy(await self.client.complete(self.request(case, repeat)))


class _RecordedFacts(msgspec.Struct):
    """What a recorded row may say of its call. Values of another type are just metadata."""

    latency_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish_reason: str | None = None


class RecordedAnswers:
    concurrency = 1
    paid = False

    def check(self, case: EvalSample) -> None:
        if case.response is None:
            raise InputError(
                "it has no 'response'. Add one, name its column with --map response=COLUMN, "
                "or ask a model with 'evalkeel run'."
            )

    async def get(self, case: EvalSample, repeat: int) -> Completion:
        await asyncio.sleep(0)  # lets Ctrl-C in
        facts = _recorded_facts(case)
        return _tidy(
            Completion(
                case.response or "",
                finish_reason=facts.finish_reason,
                flags=(Flag.CUT_OFF,) if facts.finish_reason in ("length", "max_tokens") else (),
                usage=Usage(facts.input_tokens, facts.output_tokens),
                latency_s=facts.latency_s,
            )
        )


def _recorded_facts(case: EvalSample) -> _RecordedFacts:
    try:
        return msgspec.convert(case.metadata, _RecordedFacts, strict=False)
    except msgspec.ValidationError:
        return _RecordedFacts()


class StoredAnswers:
    concurrency = 1
    paid = False

    def __init__(self, source: RunRecord) -> None:
        if not source.finished:
            raise InputError(f"run '{source.run_id}' is not finished. Resume it first.")
        self._lines = LineFile.open(source.path / ROWS)
        self._numbers: dict[tuple[str, int], int] = {}
        self._masked: set[tuple[str, int]] = set()
        for number, row in enumerate(source.rows()):
            self._numbers[row.id, row.repeat] = number
            if row.masked:
                self._masked.add((row.id, row.repeat))

    def masked_row(self, case: EvalSample, repeat: int) -> Row | None:
        """The source's row, if a secret was taken out of its answer."""
        key = case.id, repeat
        return decode_row(self._lines[self._numbers[key]]) if key in self._masked else None

    def has(self, case: EvalSample, repeat: int) -> bool:
        return (case.id, repeat) in self._numbers

    def check(self, case: EvalSample) -> None:
        pass

    async def get(self, case: EvalSample, repeat: int) -> Completion:
        await asyncio.sleep(0)  # lets Ctrl-C in
        if not self.has(case, repeat):
            raise ModelError("the source run did not ask this case")
        row = decode_row(self._lines[self._numbers[case.id, repeat]])
        if (answer := row.answer()) is None:
            raise ModelError(row.error or "")
        return answer


def _tidy(answer: Completion) -> Completion:
    """Set the reasoning apart, and flag what the text itself shows."""
    text, reasoning = split_reasoning(answer.text)
    flags = answer.flags
    if not (text.strip() or answer.tool_calls):
        flags = tuple(dict.fromkeys((*flags, Flag.EMPTY)))
    elif looks_like_refusal(text):
        flags = tuple(dict.fromkeys((*flags, Flag.REFUSED)))
    if reasoning is None and flags is answer.flags:
        return answer
    reasoning = "\n\n".join(filter(None, (answer.reasoning, reasoning))) or None
    return msgspec.structs.replace(answer, text=text, reasoning=reasoning, flags=flags)
