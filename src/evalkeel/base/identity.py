"""Tell a user's runners and evaluators apart without storing what they hold."""

import inspect

from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import redact_data


def object_hash(instance: object) -> str:
    """Covers the class's source and the plain attributes named like its constructor's parameters.

    Other attributes, such as a counter, change while it works and say nothing of what it is.
    """
    kind = type(instance)
    values = {name: getattr(instance, name, None) for name in inspect.signature(kind).parameters}
    plain = {name: value for name, value in values.items() if isinstance(value, str | int | float)}
    return content_hash([source_of(kind), redact_data(plain)])


def source_of(code: object) -> str:
    try:
        return inspect.getsource(code)  # type: ignore[arg-type]
    except (OSError, TypeError):  # typed at a prompt, or compiled
        return str(getattr(code, "__qualname__", type(code).__qualname__))
