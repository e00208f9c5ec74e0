"""The `alerts` section."""

from typing import Any, Literal

from evalkeel.base.validation import Frozen


class AlertSettings(Frozen, frozen=True, kw_only=True):
    language: Literal["en", "zh"] = "en"
    channels: tuple[dict[str, Any], ...] = ()
