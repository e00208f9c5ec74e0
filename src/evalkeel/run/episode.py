"""One episode: the model, its tools and the user take turns until it ends or reaches a limit.

All but the calls is a function of the case, so saved calls are replayed to go on from the last.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag, Request, Session, Usage
from evalkeel.core.message import Message, ToolCall
from evalkeel.record.calls import CallLog
from evalkeel.record.meta import EpisodeInfo
from evalkeel.run import gold_context
from evalkeel.run.simulated_user import next_turn, user_messages
from evalkeel.run.tools import Toolbox
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.errors import ModelError
from evalkeel.runners.reasoning import split_reasoning
from evalkeel.suite.prompt import Prompt

# An earlier reply's other flags say nothing of the last one.
_LASTING_FLAGS = (Flag.CUT_OFF, Flag.FILTERED)


class Stage(NamedTuple):
    """What a run's episodes share."""

    client: ModelClient
    prompt: Prompt
    limits: EpisodeInfo
    log: CallLog


class BrokenEpisode(ModelError):
    """An episode that could not go on. What it had done and cost stays in its row."""

    def __init__(self, cause: ModelError, so_far: Completion | None) -> None:
        super().__init__(str(cause), cause.failure)
        self.so_far = so_far


class _LimitReached(Exception):
    """Its argument is the name of the setting."""


class Episode:
    def __init__(
        self, stage: Stage, case: EvalSample, repeat: int, tools: Toolbox, user: ModelClient | None
    ) -> None:
        self._stage = stage
        self._case, self._repeat = case, repeat
        self._tools, self._user = tools, user
        self._session = Session(str(uuid4()))
        self._saved = stage.log.saved((case.id, repeat))
        self._calls = self._steps = self._user_turns = 0
        self._holds_state = False
        self._seconds = self._dollars = 0.0
        self._input: list[Message] = []
        self._history: list[Message] = []
        """What the model is sent, with the keys that its service wants back."""
        self._transcript: list[Message] = []
        self._said = [
            turn
            for turn in case.messages
            if turn["role"] in ("user", "assistant") and turn["content"]
        ]
        """What the user has seen."""
        self._call_ids = {call["id"] for m in case.messages for call in m.get("tool_calls", ())}
        self._replies: list[Completion] = []
        self._user_usages: list[Usage] = []

    async def play(self) -> Completion:
        """The last reply, with the whole episode's transcript, state, time and usage."""
        try:
            await self._tools.set_up(self._case)
            try:
                ending = await self._converse()
            except _LimitReached as limit:
                whole = self._whole(self._tools.final_state())
                flags = (*whole.flags, Flag.LIMIT_REACHED)
                return replace(whole, tool_calls=(), flags=flags, finish_reason=limit.args[0])
            whole = self._whole(self._tools.final_state())
        except ModelError as error:
            has_begun = self._replies or self._user_usages
            so_far = self._whole(None)
            so_far = replace(so_far, tool_calls=(), flags=(), finish_reason=None, latency_s=None)
            raise BrokenEpisode(error, so_far if has_begun else None) from None
        return replace(whole, finish_reason=ending) if ending else whole

    async def _converse(self) -> str | None:
        """Gives `max_turns` if that is what ended the conversation."""
        case = self._case
        script = [turn.user for turn in case.turns]
        if case.has_opening:
            first = case.prompt
        elif (first := script.pop(0) if script else await self._ask_user() or "") == "":
            raise ModelError("the simulated user ended the conversation before it began")
        self._said += [{"role": "user", "content": first}] if first else []
        self._input = self._stage.prompt.render(case.opening(first))
        self._history = list(self._input)
        while True:
            self._user_turns += 1
            user_may_speak = case.user is not None and self._user_turns < case.user.max_turns
            await self._take_turn(is_last=not (script or user_may_speak))
            if not (script or user_may_speak):
                return "max_turns" if case.user else None
            if (text := script.pop(0) if script else await self._ask_user()) is None:
                return None
            for turns in (self._history, self._transcript, self._said):
                turns.append({"role": "user", "content": text})

    async def _take_turn(self, *, is_last: bool) -> None:
        """Ask the model, and answer its calls, until it speaks to the user."""
        while True:
            reply = await self._ask_model()
            if reply.tool_calls and not self._tools.definitions:
                reply = self._without_own_calls(reply)
            call_ids = self._add_reply(reply)
            self._check_limits(is_done=is_last and not reply.tool_calls)
            if not reply.tool_calls:
                return
            names = (call.name for call in reply.tool_calls)
            if unanswered := next(filter(self._tools.lacks_result, names), None):
                if is_last:  # the call is the answer
                    return
                raise ModelError(
                    f"the conversation cannot go on, since the tool '{unanswered}' has no "
                    "result. Give it 'returns', or a function with --tools."
                )
            for call_id, call in zip(call_ids, reply.tool_calls, strict=True):
                if self._steps == self._stage.limits.max_steps:
                    raise _LimitReached("max_steps")
                self._steps += 1
                result = {"role": "tool", "tool_call_id": call_id, "content": await self._use(call)}
                self._history.append(result)
                self._transcript.append(result)

    def _check_limits(self, *, is_done: bool) -> None:
        """An episode may end exactly at a limit."""
        limits, reaches = self._stage.limits, operator.gt if is_done else operator.ge
        if limits.episode_seconds and reaches(self._seconds, limits.episode_seconds):
            raise _LimitReached("episode_seconds")
        if limits.episode_cost and reaches(self._dollars, limits.episode_cost):
            raise _LimitReached("episode_cost")

    async def _ask_model(self) -> Completion:
        client, limits = self._stage.client, self._stage.limits
        if (reply := self._replayed()) is None:
            # A runner may append to the list that it is given.
            request = Request(
                [*self._history], self._tools.definitions, self._repeat, self._session
            )
            left = limits.episode_seconds and limits.episode_seconds - self._seconds
            try:
                reply = await client.complete(request, left)
            except TimeoutError:
                self._replies.append(Completion("", usage=Usage(cost=0.0), latency_s=left))
                raise _LimitReached("episode_seconds") from None
            self._session = reply.open_session or self._session
            self._save(reply, leaves_state=self._session.is_open)
        self._replies.append(reply)
        self._seconds += reply.latency_s or 0
        if limits.episode_cost:  # a cached reply is free, but must not change the verdict
            usage = replace(reply.usage, cost=None) if Flag.CACHED in reply.flags else reply.usage
            self._dollars += client.meter.cost(usage) or 0
        if self._case.context:
            gold_context.check_answer(self._case, self._stage.prompt, reply)
        return reply

    async def _ask_user(self) -> str | None:
        assert self._user and self._case.user
        was_saved = (reply := self._replayed()) is not None
        if reply is None:
            messages = user_messages(self._case.user.goal, self._said)
            try:
                reply = await self._user.complete(Request(messages, repeat=self._repeat))
            except ModelError as error:
                raise ModelError(f"the simulated user failed: {error}", error.failure) from None
        self._user_usages.append(reply.usage)
        text = next_turn(reply.text)
        if not was_saved and (text or self._replies):  # one that is of no use is asked for again
            self._save(reply)
        return text

    async def _use(self, call: ToolCall) -> str:
        if not self._tools.is_real(call):
            return await self._tools.result(call)
        if (outcome := self._replayed()) is None:
            outcome = Completion(await self._tools.result(call))
            self._save(outcome, leaves_state=self._tools.takes_state(call))
        return outcome.text

    def _replayed(self) -> Completion | None:
        self._calls += 1
        return self._saved[self._calls - 1] if self._calls <= len(self._saved) else None

    def _save(self, outcome: Completion, *, leaves_state: bool = False) -> None:
        if not self._holds_state:
            self._holds_state = leaves_state
            key = self._case.id, self._repeat
            self._stage.log.add(key, self._calls - 1, None if leaves_state else outcome)

    def _add_reply(self, reply: Completion) -> list[str]:
        """Put the reply in the conversation, and give the ids of its calls."""
        text, thought = split_reasoning(reply.text)
        turn: Message = {"role": "assistant", "content": text}
        self._transcript += _own_steps(reply.transcript, text) if reply.transcript else ()
        if text or not reply.tool_calls:
            self._said.append(turn)
        if not reply.tool_calls:
            self._history.append(turn)
            # The empty list tells an application that made no call from one that hides its calls.
            shows_none = reply.transcript and not any("tool_calls" in t for t in self._transcript)
            self._transcript.append(turn | {"tool_calls": []} if shows_none else turn)
            return []
        extras = reply.call_extras
        if extras is None:
            reasoning = reply.reasoning or thought
            extras = {"reasoning_content": reasoning} if reasoning else {}
        shown, sent = [], []
        of_calls = extras.get("tool_calls") or [{}] * len(reply.tool_calls)
        for call, own in zip(reply.tool_calls, of_calls, strict=True):
            shown.append(written := _written(call, self._unused_id(own.get("id"))))
            if not isinstance(call.arguments, dict):  # services refuse such a call in the history
                written = _written(ToolCall(call.name, {}), written["id"])
            sent.append(own | written)
        self._transcript.append(turn | {"content": text or None, "tool_calls": shown})
        self._history.append(turn | extras | {"tool_calls": sent})
        return [call["id"] for call in shown]

    def _without_own_calls(self, reply: Completion) -> Completion:
        """An application that was offered no tool is only saying which of its own it used."""
        if not reply.transcript:
            calls = [_written(call, self._unused_id(None)) for call in reply.tool_calls]
            self._transcript.append({"role": "assistant", "content": None, "tool_calls": calls})
        return replace(reply, tool_calls=())

    def _unused_id(self, given: object) -> str:
        """Some services give every call one id, or none, and others refuse an id that repeats."""
        call_id, number = given, len(self._call_ids)
        while not (call_id and isinstance(call_id, str)) or call_id in self._call_ids:
            call_id = f"call{(number := number + 1):05}"  # Mistral wants nine letters and digits
        self._call_ids.add(call_id)
        return call_id

    def _whole(self, state: Any) -> Completion:
        replies = self._replies
        last = replies[-1] if replies else Completion("")
        searched = next((reply for reply in reversed(replies) if reply.searched), last)
        is_cached = [Flag.CACHED in reply.flags for reply in replies]
        flags = [
            *(flag for reply in replies for flag in reply.flags if flag in _LASTING_FLAGS),
            *(flag for flag in searched.flags if flag == Flag.NOTHING_RETRIEVED),
            *(flag for flag in last.flags if flag != Flag.CACHED or all(is_cached)),
        ]
        if state is None:
            state = next((r.state for r in reversed(replies) if r.state is not None), None)
        return replace(
            last,
            flags=tuple(dict.fromkeys(flags)),
            usage=_total([reply.usage for reply in replies]) or Usage(),
            user_usage=_total(self._user_usages),
            latency_s=None
            if any(is_cached) or not replies
            else round(sum(reply.latency_s or 0 for reply in replies), 6),
            first_token_s=replies[0].first_token_s if replies else None,
            served_model=next((r.served_model for r in reversed(replies) if r.served_model), None),
            messages=tuple(self._input),
            transcript=tuple(self._transcript),
            retrieved=searched.retrieved,
            state=state,
            call_extras=None,
            open_session=None,
        )


def _written(call: ToolCall, call_id: str) -> dict[str, Any]:
    given = call.arguments
    arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
    function = {"name": call.name, "arguments": arguments}
    return {"id": call_id, "type": "function", "function": function}


def _own_steps(transcript: Sequence[Message], answer: str) -> Sequence[Message]:
    """What an application did before this answer. It may give the earlier turns again."""
    asked = (place for place, turn in enumerate(transcript, 1) if turn["role"] == "user")
    steps = transcript[max(asked, default=0) :]
    last = steps[-1] if steps else {}
    is_answer = last.get("role") == "assistant" and last["content"] == answer
    return steps[:-1] if is_answer and "tool_calls" not in last else steps


def _total(usages: Sequence[Usage]) -> Usage | None:
    """Each field's sum. As when two are added, the cost is unknown if any part of it is."""
    if not usages:
        return None
    total = reduce(operator.add, usages)
    return replace(total, cost=round(total.cost, 12)) if total.cost else total
