"""What a user's subclass of a contract has written, and whether it meant to."""

import inspect
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any


def written_at(instance: object, name: str) -> int:
    """How far up its classes `name` is defined; 0 is the instance's own class."""
    return next(depth for depth, kind in enumerate(type(instance).__mro__) if name in vars(kind))


def reuses_a_name(instance: object, contract: type, methods: Iterable[str]) -> bool:
    """Whether it uses the name of an optional method for something else, such as `self.notes`."""
    return not all(_fits(getattr(instance, name), getattr(contract, name)) for name in methods)


def _fits(own: object, promised: object) -> bool:
    if getattr(own, "__func__", None) is promised:
        return True
    if not callable(own) or inspect.iscoroutinefunction(own) != inspect.iscoroutinefunction(
        promised
    ):
        return False
    arguments = list(inspect.signature(promised).parameters)[1:]  # type: ignore[arg-type]
    try:
        inspect.signature(own).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def accepted(method: Callable[..., object], keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that a method takes, for one that was written without `**kwargs`."""
    names = _keyword_names(getattr(method, "__func__", method))
    return keywords if names is None else {k: v for k, v in keywords.items() if k in names}


@lru_cache(maxsize=64)
def _keyword_names(function: Callable[..., object]) -> frozenset[str] | None:
    declared = list(inspect.signature(function).parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared):
        return None
    optional = (p for p in declared if p.default is not p.empty or p.kind is p.KEYWORD_ONLY)
    return frozenset(parameter.name for parameter in optional)
