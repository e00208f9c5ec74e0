"""A user's own function, object or `ModelRunner`, passed in or named as `python:module:name`."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from uuid import uuid4

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.identity import source_of
from evalkeel.base.redaction import describe_error, redact_data, remember_secrets_in
from evalkeel.base.registry import import_from_project
from evalkeel.base.subclasses import reuses_a_name, written_at
from evalkeel.base.validation import build
from evalkeel.core.completion import Completion, Request, Session
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.client.description import spec_of
from evalkeel.runners.errors import ModelError
from evalkeel.runners.returned import as_completion

_Parameter = inspect.Parameter
_FROM_THE_CASE = ("messages", "tools")
_SESSION = "session_id"
_OPTIONAL_METHODS = ("complete", "prepare", "aclose", "describe", "notes")


def python_runner(model: str, base_url: str | None = None, **options: Any) -> ModelRunner:
    """Options go to a class's constructor, or to each call of a function."""
    target = import_from_project(model)
    if base_url and callable(target) and "base_url" in _parameters(target):
        options["base_url"] = base_url
    module = sys.modules.get(model.partition(":")[0])
    for name, value in list(getattr(module, "__dict__", {}).items()):
        if not isinstance(value, Mapping | list | tuple):  # a constant, or such as an SDK's client
            remember_secrets_in(value, name, depth=2)
    call_options = options
    if isinstance(target, type):
        target, call_options = _construct(target, options, model), {}
    if isinstance(target, ModelRunner):
        if call_options:
            raise InputError(
                f"{model} is built already and takes no options ({', '.join(call_options)}). "
                "Remove them, or name its class."
            )
        return target
    if not callable(target):
        raise InputError(
            f"{model} is a {type(target).__name__} and cannot be called. Name a function, a "
            "method or a ModelRunner, as in python:app:answer or python:app:agent.ask."
        )
    # The whole module, since a prompt is commonly a constant beside the function.
    sources = [source_of(module), source_of(target)]

    def code_hash(replaced: Mapping[str, Any] | None) -> str:
        if replaced is None:
            return content_hash([*sources, {}])
        hashed = {name: replaced.get(name, value) for name, value in options.items()}
        return content_hash([*sources, redact_data(hashed)])

    return CallableRunner(target, model, code_hash, call_options)


def adapt(model: ModelRunner | Callable[..., Any]) -> ModelRunner:
    """`model` as a runner whose `complete` works, or an `InputError` that says what it lacks."""
    if isinstance(model, type):
        raise InputError(f"pass an instance, {model.__name__}(), and not the class.")
    if not isinstance(model, ModelRunner):
        code = content_hash(source_of(model))
        return CallableRunner(model, spec_of(model).name, lambda _: code, {})
    name = type(model).__name__
    blocking = min(written_at(model, "run"), written_at(model, "batch_run"))
    numbers = (model.concurrency, model.timeout, model.batch_size)
    if reuses_a_name(model, ModelRunner, _OPTIONAL_METHODS) or not all(map(_is_limit, numbers)):
        return _RunAdapter(model)
    if type(model).complete is not ModelRunner.complete:
        if blocking < written_at(model, "complete"):
            raise InputError(
                f"{name}.run would never be called. Override 'async complete' instead."
            )
    elif blocking == written_at(model, "complete"):
        raise InputError(f"{name} needs a method run(self, prompt, **kwargs) -> str.")
    return model


def _is_limit(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and value > 0)


class _RunAdapter(ModelRunner):
    """Calls only `run`, for a subclass that uses names such as `notes` for its own ends."""

    def __init__(self, runner: ModelRunner) -> None:
        if type(runner).run is ModelRunner.run:
            raise InputError(f"{type(runner).__name__} needs a method run(self, prompt, **kwargs).")
        self.runner = runner

    def run(self, prompt: str, **kwargs: Any) -> str:
        return self.runner.run(prompt, **kwargs)

    def why_no_images(self) -> str | None:
        return ModelRunner.why_no_images(self.runner)

    def _original(self) -> object:
        return self.runner


class CallableRunner(ModelRunner):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        code_hash: Callable[[Mapping[str, Any] | None], str],
        options: Mapping[str, Any],
    ) -> None:
        self._function = function
        self._name = name
        self._hash_with = code_hash
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        declared = _parameters(function)
        first = next(iter(declared.values()), None)
        if first is None or first.kind is first.VAR_KEYWORD:
            raise InputError(f"{name} must take the prompt as its first argument.")
        self._first = first
        self._extras = [extra for extra in _FROM_THE_CASE if extra in list(declared)[1:]]
        self._session = None if _SESSION in options else declared.get(_SESSION)
        given = (*_FROM_THE_CASE, _SESSION) if self._session else _FROM_THE_CASE
        own = [p for p in list(declared.values())[1:] if p.name not in given]
        self._images = next((p for p in own if p.name == "images" and p.name not in options), None)
        own = [p for p in own if p is not self._images]
        self._options = _checked(own, options)
        self._tools_left_out = False
        for holder in (function, getattr(function, "__self__", None)):
            remember_secrets_in(getattr(holder, "__dict__", {}))

    def describe(self) -> dict[str, Any]:
        return {"code": self._code_hash({}), **msgspec.to_builtins(self._options, enc_hook=str)}

    def _code_hash(self, replaced: Mapping[str, Any] | None) -> str:
        return self._hash_with(replaced)

    def notes(self) -> list[str]:
        left_out = f"{self._name} has no 'tools' parameter, so it was not given the cases' tools."
        return [left_out] if self._tools_left_out else []

    def why_no_images(self) -> str | None:
        if self._images or "messages" in (self._first.name, *self._extras):
            return None
        return "Give it a parameter 'images', which gets a list of data: URLs."

    async def complete(self, request: Request) -> Completion:
        call = self._call_for(request)
        answer = call() if self._is_async else await self._in_thread(call)
        try:
            answer = as_completion(await answer if inspect.isawaitable(answer) else answer)
        except SystemExit as error:  # it would end the whole run
            raise ModelError(describe_error(error)) from None
        if self._session and request.session:
            session = Session(request.session.id, is_open=True)
            return msgspec.structs.replace(answer, open_session=session)
        return answer

    def _call_for(self, request: Request) -> Callable[[], Any]:
        self._tools_left_out |= bool(request.tools) and "tools" not in self._extras
        # Copies, since an agent commonly appends to the conversation that it is given.
        case = msgspec.to_builtins({"messages": request.messages, "tools": list(request.tools)})
        keywords = self._options | {extra: case[extra] for extra in self._extras}
        if self._session and request.session:
            keywords[_SESSION] = request.session.id
            request = request.unheard()
        elif self._session and self._session.default is _Parameter.empty:
            keywords[_SESSION] = str(uuid4())
        if (own := self._images) and (request.images or own.default is own.empty):
            keywords["images"] = request.images
        first = case["messages"] if self._first.name == "messages" else request.text
        if self._first.kind is self._first.KEYWORD_ONLY:
            return partial(self._function, **{self._first.name: first}, **keywords)
        return partial(self._function, first, **keywords)


def _construct(kind: type, options: Mapping[str, Any], name: str) -> Any:
    checked = _checked(list(_parameters(kind).values()), options)
    try:
        return kind(**checked)
    except Exception as error:
        raise InputError(f"cannot build {name}: {describe_error(error)}") from error


def _checked(declared: list[_Parameter], options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, checked against these parameters and converted to their types."""

    def collect(**checked: Any) -> dict[str, Any]:
        return checked

    collect.__signature__ = inspect.Signature(declared)  # type: ignore[attr-defined]
    return build(collect, options, "options")


def _parameters(code: Callable[..., Any]) -> Mapping[str, _Parameter]:
    try:
        return inspect.signature(code, eval_str=True).parameters
    except NameError:  # its annotations name types that only a type checker imports
        declared = inspect.signature(code).parameters
        return {name: p.replace(annotation=p.empty) for name, p in declared.items()}
    except ValueError:  # compiled code may have no signature
        return {"prompt": _Parameter("prompt", _Parameter.POSITIONAL_ONLY)}
