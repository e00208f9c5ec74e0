"""An in-house HTTP API, described by settings alone."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from uuid import uuid4

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import remember_secrets_in
from evalkeel.base.validation import Count, Frozen, Share, convert
from evalkeel.runners.body_template import BodyTemplate, JsonPath, as_text
from evalkeel.runners.http import Endpoint, decode_reply
from evalkeel.runners.http_address import join_url
from evalkeel.runners.http_errors import ServiceError, excerpt
from evalkeel.runners.http_runner import HttpRunner, calls_in, text_of, token_count
from evalkeel.runners.http_stream import ReplyStream
from evalkeel.runners.openai_replies import finish_flags
from evalkeel.runners.types import Completion, Failure, ModelError, Request, Usage

_SETTINGS = ("temperature", "top_p", "max_tokens", "seed")
_PLACES = ("prompt", "system", "history", "messages", "tools", "model", "repeat", "uuid")
_MISSES_OF_WRONG_PATH = 10
_FINE = ("0", "200", "ok", "success")
_DECODER = msgspec.json.Decoder()
_ABSENT = object()


class ReplyPaths(Frozen, frozen=True, kw_only=True):
    """Where a reply, or an event of a stream, holds things other than the answer."""

    error: str | None = "error"
    reasoning: str | None = None
    tool_calls: str | None = None
    finish_reason: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None
    model: str | None = None


@dataclass(eq=False, repr=False)
class CustomHttpRunner(HttpRunner):
    model: str
    base_url: str | None = None
    _: KW_ONLY
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: dict[str, Any] | list[Any] | str = field(default_factory=lambda: {"prompt": "{{prompt}}"})
    answer_path: str | None = None
    paths: ReplyPaths = field(default_factory=ReplyPaths)
    stream: bool = False
    temperature: float | None = None
    top_p: Share | None = None
    max_tokens: Count | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        remember_secrets_in(self.headers, "headers")
        self._endpoint = Endpoint(self._full_url(), self.headers)
        self._settings = {n: value for n in _SETTINGS if (value := getattr(self, n)) is not None}
        self._template = BodyTemplate(self.body, (*_PLACES, *_SETTINGS))
        self._check_places()
        paths = msgspec.structs.asdict(convert(self.paths, ReplyPaths, "paths"))
        self._paths = {name: JsonPath(path) for name, path in paths.items() if path}
        self._answer_path = JsonPath(self.answer_path) if self.answer_path else None
        self._misses: int | None = 0
        """Replies that lacked the answer's path; None once any reply has had it."""

    def _full_url(self) -> str:
        if self.url and not self.url.startswith("/"):
            return self.url
        if not self.base_url:
            raise InputError("add the option 'url', such as https://app.example.com/chat.")
        return join_url(self.base_url, self.url) if self.url else self.base_url

    def _check_places(self) -> None:
        used = self._template.names
        if not used & {"prompt", "messages"}:
            raise InputError('the body must hold "{{prompt}}" or "{{messages}}", in quotes.')
        if unused := sorted(set(self._settings) - used):
            raise InputError(
                f'{unused[0]} would not be sent. Put "{{{{{unused[0]}}}}}" in the body.'
            )
        if not self.answer_path and (self.stream or self.paths != ReplyPaths()):
            raise InputError("add the option 'answer_path', such as data.answer.")

    def describe(self) -> dict[str, Any]:
        return {"body": self._template.body, "answer_path": self.answer_path, **self._settings}

    async def complete(self, request: Request) -> Completion:
        body = msgspec.json.encode(self._template.fill(self._values(request)))
        return await self._exchange(body, self._new_stream() if self.stream else None)

    def _values(self, request: Request) -> dict[str, Any]:
        """`prompt` holds every turn that has no other place in the body, so that none is lost."""
        used = self._template.names
        if request.tools and "tools" not in used:
            raise ModelError('the case has tools, and the body has no "{{tools}}" to send them in')
        turns = request.messages
        system = [text_of(turn["content"]) for turn in turns if turn["role"] == "system"]
        if "system" in used:
            turns = [turn for turn in turns if turn["role"] != "system"]
        unplaced = turns[-1:] if "history" in used or "messages" in used else turns
        values = dict.fromkeys(_SETTINGS) | self._settings
        if self.seed is not None:
            values["seed"] = self.seed + request.repeat
        return values | {
            "prompt": Request(unplaced).text,
            "system": "\n\n".join(system),
            "history": turns[:-1],
            "messages": turns,
            "tools": request.tools,
            "model": self.model,
            "repeat": request.repeat,
            "uuid": str(uuid4()) if "uuid" in used else None,
        }

    def _read(self, raw: bytes) -> Completion:
        if self._answer_path is None:
            return Completion(raw.decode("utf-8-sig", "replace"))
        whole = self._new_stream()
        whole.take([decode_reply(raw, _DECODER)])
        return whole.answer()

    def _new_stream(self) -> "_PathStream":
        return _PathStream(self._answer_path or JsonPath("$"), self._paths)

    async def _exchange(self, body: bytes, stream: ReplyStream[Any] | None) -> Completion:
        try:
            answer = await super()._exchange(body, stream)
        except _NoAnswer as error:
            if self._misses is not None:
                self._misses += 1
                # Where no reply has ever had the path, more calls would be paid for in vain.
                if self._misses >= _MISSES_OF_WRONG_PATH:
                    error.failure = Failure.FATAL
            raise
        self._misses = None
        return answer


class _NoAnswer(ModelError):
    """A reply with nothing at the answer's path."""


class _PathStream(ReplyStream[Any]):
    """Each event may hold a piece of the answer. A whole reply is one such event."""

    decoder = _DECODER

    def __init__(self, answer_path: JsonPath, paths: dict[str, JsonPath]) -> None:
        super().__init__()
        self._answer_path = answer_path
        self._paths = paths
        self._pieces: list[Any] = []
        self._found: dict[str, list[Any]] = {}
        self._last: Any = None
        # Without a finish reason to wait for, only the connection shows that a stream broke.
        self.finished = "finish_reason" not in paths

    def take(self, events: list[Any]) -> None:
        for event in events:
            self._last = event
            if (piece := self._answer_path.find(event, _ABSENT)) is not _ABSENT:
                self._pieces.append(piece)
            for name, path in self._paths.items():
                if value := path.find(event):
                    self._found.setdefault(name, []).append(value)
            if (errors := self._found.pop("error", None)) and as_text(
                errors[0]
            ).lower() not in _FINE:
                raise ServiceError.inside_reply(event)
        self.finished = self.finished or "finish_reason" in self._found

    def has_output(self) -> bool:
        return any(self._pieces) or "reasoning" in self._found

    def answer(self) -> Completion:
        found = self._found
        if not (self._pieces or "tool_calls" in found):
            raise _NoAnswer(
                f"the reply has nothing at the answer_path '{self._answer_path.path}': "
                f"{excerpt(as_text(self._last))}"
            )
        last = {name: values[-1] for name, values in found.items()}
        reason = as_text(last["finish_reason"]) if "finish_reason" in last else None
        return Completion(
            "".join([as_text(piece) for piece in self._pieces if piece is not None]),
            reasoning="".join(map(as_text, found.get("reasoning", ()))) or None,
            tool_calls=tuple(
                call
                for calls in found.get("tool_calls", ())
                for _, call in calls_in({"tool_calls": calls})
            ),
            finish_reason=reason,
            flags=finish_flags(reason),
            usage=Usage(
                token_count(last.get("input_tokens")), token_count(last.get("output_tokens"))
            ),
            served_model=as_text(last["model"]) if "model" in last else None,
        )
