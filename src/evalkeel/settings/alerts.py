"""The `alerts` section."""

from typing import Any, Literal

from evalkeel.base.validation import Frozen


class AlertSettings(Frozen, frozen=True, kw_only=True):
    language: Literal["en", "zh"] = "en"
    prefix: str = ""
    """It starts every message, for a chat bot that demands a keyword."""
    channels: tuple[dict[str, Any], ...] = ()
    """Each has a `type`, perhaps a `name`, and that type's own keys."""
