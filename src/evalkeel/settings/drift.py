"""The `drift` section."""

from evalkeel.base.validation import Count, Frozen, Share


class DriftSettings(Frozen, frozen=True, kw_only=True):
    window_size: Count = 50
    threshold: Share = 0.0
    floor: Share = 0.5
