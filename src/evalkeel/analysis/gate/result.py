"""What a gate decided."""

import msgspec

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.base.errors import ExitStatus


class Floor(msgspec.Struct, frozen=True):
    floor: float
    value: float | None
    met: bool | None
    """None where a failure stopped the run before this could be told."""


class GateResult(Comparison, frozen=True, kw_only=True):
    """If the gate stopped early, both sides cover only its random sample of the suite."""

    run_id: str
    digest: str | None
    calls: int
    """Requests sent to the model, retries and `confirm_calls` included."""
    full_calls: int
    """The rows of the whole suite."""
    stopped_early: bool
    floors: dict[str, Floor]
    """By what they are a floor on: `coverage`, and `accuracy` if it has one."""
    order_seed: int | None = None
    """As `--order-seed`, it gives the same order of cases again."""
    cost: float | None = None
    """US dollars for this run's model and judges; None if any part is unknown."""
    confirm_calls: int = 0
    """The answers that were asked for again, of cases that broke."""
    not_asked: dict[str, int] = {}
    """How many cases of each category an early stop left unasked, the most first."""

    def exit_status(self, *, strict: bool = False) -> ExitStatus:
        status = super().exit_status(strict=strict)
        under = any(floor.met is False for floor in self.floors.values())
        return status or (ExitStatus.QUALITY_FAILED if under else ExitStatus.OK)
