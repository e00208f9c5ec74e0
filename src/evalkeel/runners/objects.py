"""Models that are given as Python objects."""

from collections.abc import Callable
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.subclasses import reuses_a_name, written_at
from evalkeel.runners.base import ModelRunner
from evalkeel.settings.models import ModelSpec

OBJECT_PROVIDER = "object"
"""Marks a runner that was passed as an object, and so cannot be built again from a record."""

_OPTIONAL_METHODS = ("complete", "prepare", "aclose", "describe", "notes")


def spec_of(model: ModelRunner | Callable[..., Any]) -> ModelSpec:
    kind: Any = model if hasattr(model, "__qualname__") else type(model)
    names = (getattr(model, attribute, None) for attribute in ("name", "model_name", "model"))
    name = next((name for name in names if isinstance(name, str) and name), kind.__name__)
    return ModelSpec(model=f"{OBJECT_PROVIDER}:{kind.__module__}:{kind.__qualname__}", name=name)


def usable(model: ModelRunner | Callable[..., Any]) -> ModelRunner:
    """A runner that keeps the whole contract, or an `InputError`."""
    if isinstance(model, type):
        raise InputError(f"pass an instance, {model.__name__}(), and not the class.")
    if not isinstance(model, ModelRunner):
        from evalkeel.runners.providers.python import callable_runner

        return callable_runner(model, spec_of(model).name)
    name = type(model).__name__
    blocking = min(written_at(model, "run"), written_at(model, "batch_run"))
    numbers = (model.concurrency, model.timeout, model.batch_size)
    if reuses_a_name(model, ModelRunner, _OPTIONAL_METHODS) or not all(map(_is_limit, numbers)):
        return _OnlyRun(model)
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


class _OnlyRun(ModelRunner):
    """For a runner whose own attributes happen to have the names of the optional ones."""

    def __init__(self, runner: ModelRunner) -> None:
        if type(runner).run is ModelRunner.run:
            raise InputError(f"{type(runner).__name__} needs a method run(self, prompt, **kwargs).")
        self.runner = runner

    def run(self, prompt: str, **kwargs: Any) -> str:
        return self.runner.run(prompt, **kwargs)

    def _original(self) -> object:
        return self.runner
