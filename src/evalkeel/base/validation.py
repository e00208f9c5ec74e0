"""Turn plain data into typed objects, with messages that name the fault and its remedy."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from evalkeel.base.errors import InputError

T = TypeVar("T")

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Frozen(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True
):
    """The base of every settings object: immutable, and unknown keys are errors."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not among the known ones."""
    from difflib import get_close_matches

    names = sorted(set(known))
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def convert(data: object, kind: type[T], where: str) -> T:
    """Validate `data` as `kind`. Numbers and booleans may come as text, as flags give them."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`").replace("`$[", "`[")
        if unknown := re.match(r"Object contains unknown field `(.*?)`(.*)", message):
            key, place = unknown.groups()
            message = f"unknown key '{key}'{place}. {suggest(key, _field_names(kind))}"
        elif invalid := re.match(r"Invalid enum value (.*?)(?: - at `\$(.*)`)?$", str(error)):
            value, path = invalid.groups("")
            place = f" - at `{path.removeprefix('.')}`" if path else ""
            choices = ", ".join(_choices(msgspec.inspect.type_info(kind), path))
            message = f"{value} is not a choice{place}. Choose from: {choices}."
        raise InputError(f"{where}: {message}") from None


def _choices(kind: msgspec.inspect.Type, path: str) -> list[str]:
    """The values that `kind` allows at a path of msgspec's, such as `.alerts.language`."""
    info = msgspec.inspect
    step, rest = re.split(r"(?<=.)(?=[.\[])|$", path, maxsplit=1)
    match kind:
        case info.LiteralType(values=values) if not path:
            return list(map(str, values))
        case info.EnumType(cls=members) if not path:
            return [str(member.value) for member in members]
        case info.Metadata(type=inner):
            return _choices(inner, path)
        case info.UnionType(types=types):
            return [choice for each in types for choice in _choices(each, path)]
        case info.CollectionType(item_type=inner):
            return _choices(inner, rest)
        case info.DictType(key_type=key, value_type=inner):
            return _choices(inner, rest) if path else _choices(key, path)
    fields = getattr(kind, "fields", ())
    return [c for f in fields if f".{f.encode_name}" == step for c in _choices(f.type, rest)]


def _field_names(kind: object) -> Iterator[str]:
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            yield field.encode_name
            yield from _field_names(field.type)
    for inner in get_args(kind):
        yield from _field_names(inner)


@cache
def parameters(factory: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory, eval_str=True).parameters


def build(factory: Callable[..., T], options: Mapping[str, Any], where: str) -> T:
    """Call `factory` with options that were checked against its signature and annotations."""
    declared = parameters(factory)
    named = {n: p for n, p in declared.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in declared.values())
    checked = dict(options)
    faults: list[str] = []
    for key, value in options.items():
        if key not in named:
            if not takes_any:
                faults.append(f"{where}: unknown option '{key}'. {suggest(key, named)}")
        elif named[key].annotation is not inspect.Parameter.empty:
            try:
                checked[key] = convert(value, named[key].annotation, f"{where}: option '{key}'")
            except InputError as error:
                faults += error.faults
    faults += [
        f"{where}: add the option '{name}'."
        for name, parameter in named.items()
        if parameter.default is parameter.empty and name not in options
    ]
    if faults:
        raise InputError(*faults)
    try:
        return factory(**checked)
    except InputError as error:
        raise error.at(where) from None
