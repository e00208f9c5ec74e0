"""The `drift` section."""

from typing import Annotated

import msgspec

from evalkeel.base.validation import Frozen, Share


class DriftSettings(Frozen, frozen=True, kw_only=True):
    window_size: Annotated[int, msgspec.Meta(ge=2, le=200)] = 50
    """How many runs of each case's history are looked at."""
    threshold: Share = 0.0
    """The smallest drop of a mean score that is worth an alert."""
    floor: Share = 0.5
    """A category's mean under this is critical. 0 turns it off."""
