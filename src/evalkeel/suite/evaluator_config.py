"""How users name an evaluator, and how a case's choice meets a default."""

from collections.abc import Mapping
from typing import Any


def as_config(choice: str | Mapping[str, Any] | list[Any] | None) -> dict[str, Any]:
    """An evaluator as users name it, in the shape of `evaluator_config`."""
    if isinstance(choice, str):
        return {"method": choice}
    if isinstance(choice, list):
        return {"method": "weighted", "evaluators": choice}
    return dict(choice or {})


def merge_configs(default: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """`own` on top of `default`, whose options do not carry over to another method."""
    if "method" in own and own["method"] != default.get("method", own["method"]):
        return dict(own)
    return {**default, **own}
