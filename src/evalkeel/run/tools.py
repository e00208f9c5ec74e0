"""The tools of an episode: a case's stubbed results, and the functions of the user's module."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.identity import source_of
from evalkeel.base.redaction import describe_error, remember_secrets_in
from evalkeel.base.registry import import_from_project
from evalkeel.base.threads import DaemonThreads
from evalkeel.base.validation import parameters
from evalkeel.core.case import EvalSample, is_stubbed
from evalkeel.core.message import ToolCall
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.runners.errors import ModelError
from evalkeel.runners.returned import plain_data

Tool = dict[str, Any]

_CODE = "python:"
_STATE, _SET_UP = "state", "initial_state"
_RESULT_KEYS = frozenset({"returns", "when"})
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_QUOTED = 200

_threads = DaemonThreads(1024, "evalkeel-tool")


class BadCall(Exception):
    """A call that cannot be made. The model is told why, and may try again."""


class _Function(NamedTuple):
    code: Callable[..., Any]
    definition: Tool
    arguments: type[msgspec.Struct]
    takes_state: bool


class ToolModule:
    """The user's tools: the public functions that a module defines, or those in its `__all__`."""

    def __init__(self, source: str, timeout: float) -> None:
        """`timeout` is the seconds that one call may take."""
        module = import_from_project(source[len(_CODE) :]) if source.startswith(_CODE) else None
        if not isinstance(module, ModuleType):
            raise InputError(f"tools: '{source}' is no module. Write it like python:shop_tools.")
        self.source, self._timeout = source, timeout
        members = vars(module)
        own = [
            name
            for name, value in members.items()
            if inspect.isfunction(value) and value.__module__ == module.__name__ and name[0] != "_"
        ]
        names = [name for name in members.get("__all__", own) if name != _SET_UP]
        self.functions = {name: _function(name, members.get(name), source) for name in names}
        if not self.functions:
            raise InputError(f"{source} defines no tool. Add a function, or list one in __all__.")
        self._set_up: Callable[..., Any] | None = members.get(_SET_UP)
        declared = inspect.signature(self._set_up).parameters if self._set_up else {}
        self._inputs = {name: p for name, p in declared.items() if p.kind not in _VARIADIC}
        self.variables = tuple(self._inputs)
        """The keys of a case that its first state is made from."""
        self._has_state = bool(self._set_up) or any(f.takes_state for f in self.functions.values())
        code = [module, self._set_up, *(each.code for each in self.functions.values())]
        self.code_hash = content_hash([source_of(each) for each in code if each])
        for name, value in list(members.items()):
            if not isinstance(value, Mapping | list | tuple):  # a constant, or an SDK's client
                remember_secrets_in(value, name, depth=2)

    def check(self, case: EvalSample) -> None:
        for name, wanted in self._inputs.items():
            if wanted.default is wanted.empty and name not in case.metadata:
                raise InputError(f"add '{name}', which {_SET_UP} of {self.source} takes.")

    async def fresh_state(self, case: EvalSample) -> Any:
        """A deep copy, so that no episode can change what another starts from."""
        if (set_up := self._set_up) is None:
            return {} if self._has_state else None
        given = {name: case.metadata[name] for name in self._inputs if name in case.metadata}
        state = await self.run(_SET_UP, set_up, deepcopy(given))
        try:
            return deepcopy(state)
        except Exception:  # it holds something like a connection, which was made for this episode
            return state

    async def run(self, name: str, code: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """A crash is a `ModelError`: it says nothing of the model, so the row is not scored."""
        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                if inspect.iscoroutinefunction(code):
                    return await code(**arguments)
                result = await asyncio.wrap_future(_threads.submit(partial(code, **arguments)))
                return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            late = f"took over {self._timeout:g} s; --timeout allows longer"
            fault = late if deadline.expired() else f"crashed: {describe_error(error)}"
            raise ModelError(f"the tool '{name}' {fault}") from None


def _function(name: str, code: Any, source: str) -> _Function:
    try:
        declared = dict(parameters(code))
        takes_state = declared.pop(_STATE, None) is not None
        fields: list[Any] = [
            (p.name, Any if p.annotation is p.empty else p.annotation)
            + (() if p.default is p.empty else (p.default,))
            for p in declared.values()
            if p.kind not in _VARIADIC
        ]
        arguments = msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)
        definitions = msgspec.json.schema(arguments)["$defs"]
    except (TypeError, ValueError, NameError) as error:
        raise InputError(
            f"'{name}' of {source} cannot be a tool: {describe_error(error)}. Give its parameters "
            "types that JSON has, or start its name with _ if it is no tool."
        ) from None
    schema = {key: value for key, value in definitions.pop(name).items() if key != "title"}
    schema |= {"$defs": definitions} if definitions else {}
    definition = {"name": name, "description": inspect.getdoc(code) or "", "parameters": schema}
    return _Function(code, definition, arguments, takes_state)


def has_results(case: EvalSample, module: ToolModule | None) -> bool:
    """Whether some call of the model's would be answered."""
    if not case.tools:
        return module is not None
    functions = module.functions if module else ()
    return any(is_stubbed(tool) or tool["name"] in functions for tool in case.tools)


class Toolbox:
    """One episode's tools: the case's, or all of the module's if the case lists none."""

    def __init__(self, case: EvalSample, module: ToolModule | None) -> None:
        self._module = module
        functions = module.functions if module else {}
        listed = case.tools or [function.definition for function in functions.values()]
        self._tools = {tool["name"]: tool for tool in listed}
        self._functions = {
            name: functions[name]
            for name, tool in self._tools.items()
            if name in functions and not is_stubbed(tool)
        }
        self.definitions = tuple(map(self._definition, listed))
        """What the model is sent."""
        self.state: Any = None

    def _definition(self, tool: Tool) -> Tool:
        sent = {key: value for key, value in tool.items() if key not in _RESULT_KEYS}
        if function := self._module and self._module.functions.get(tool["name"]):
            # A case may give only the name.
            sent["description"] = tool["description"] or function.definition["description"]
            if not tool["parameters"].get("properties"):
                sent["parameters"] = function.definition["parameters"]
        return sent

    def check(self, case: EvalSample) -> None:
        if self._module and self._functions:
            self._module.check(case)
        for tool in self.definitions:
            if function := self._functions.get(name := tool["name"]):
                offered = tool["parameters"].get("properties", {})
                if strays := set(offered) - set(function.arguments.__struct_fields__):
                    raise InputError(
                        f"its tool '{name}' has '{min(strays)}', which the function does not "
                        "take. Leave out 'parameters' to use the function's own."
                    )
            elif is_stubbed(self._tools[name]):
                try:
                    _schema_faults(tool, {})
                except InputError as error:
                    raise error.at(f"tool '{name}'") from None

    async def set_up(self, case: EvalSample) -> None:
        if self._module and self._functions:
            self.state = await self._module.fresh_state(case)

    def lacks_result(self, name: str) -> bool:
        """Whether the tool is offered, but has neither a stub nor a function."""
        tool = self._tools.get(name)
        return tool is not None and not (is_stubbed(tool) or name in self._functions)

    def is_real(self, call: ToolCall) -> bool:
        return call.name in self._functions

    def takes_state(self, call: ToolCall) -> bool:
        return self._functions[call.name].takes_state

    async def result(self, call: ToolCall) -> str:
        """What the model is told, which may be what was wrong with its call."""
        try:
            if call.name not in self._tools:
                known = ", ".join(self._tools) or "none"
                raise BadCall(f"there is no tool '{call.name:.{_QUOTED}}'. The tools are: {known}")
            if not isinstance(call.arguments, dict):
                raise BadCall(f"the arguments are not a JSON object: {call.arguments!s:.{_QUOTED}}")
            value = await self._run(call) if self.is_real(call) else self._stubbed(call)
        except BadCall as fault:
            return f"Error: {fault}"
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()

    def _stubbed(self, call: ToolCall) -> Any:
        tool = self._tools[call.name]
        sent = next(each for each in self.definitions if each["name"] == call.name)
        if faults := _schema_faults(sent, call.arguments):
            raise BadCall(f"bad arguments: {'; '.join(faults)}")
        for stub in tool.get("when", ()):
            if stub["arguments"].items() <= call.arguments.items():
                return stub["returns"]
        if "returns" not in tool:
            raise BadCall("nothing was found for these arguments")
        return tool["returns"]

    async def _run(self, call: ToolCall) -> Any:
        assert self._module
        function = self._functions[call.name]
        try:
            # A copy, since a tool may change a list that the transcript also holds.
            checked = msgspec.convert(msgspec.to_builtins(call.arguments), function.arguments)
        except msgspec.ValidationError as error:
            raise BadCall(f"bad arguments: {error}") from None
        arguments = msgspec.structs.asdict(checked)
        arguments |= {_STATE: self.state} if function.takes_state else {}
        result = await self._module.run(call.name, function.code, arguments)
        return _as_data(result, f"the result of the tool '{call.name}'")

    def final_state(self) -> Any:
        state = self.state
        if hasattr(state, "__dict__") and not isinstance(state, Mapping):
            state = {name: value for name, value in vars(state).items() if name[0] != "_"}
        return _as_data(state, "the tools' state")


def _schema_faults(tool: Tool, arguments: Any) -> list[str]:
    from evalkeel.evaluators.rules.structured.schemas import schema_for  # slow to import

    try:
        return schema_for(tool["parameters"]).faults(arguments)
    except EvaluatorError as error:
        raise ModelError(f"the schema of the tool '{tool['name']}' stalls: {error}") from None


def _as_data(value: Any, what: str) -> Any:
    try:
        return plain_data(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"{what} cannot be written as JSON: {describe_error(error)}") from None
