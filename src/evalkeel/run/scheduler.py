"""Which cases a run asks, in what order, and when it stops."""

from collections.abc import Iterable

from evalkeel.record.row import Row


class Scheduler:
    """Asks every case, in the suite's order. The gate has one of its own."""

    rows_ahead = 512
    """Rows that may wait for a retry or a slow evaluator while the model is busy with others."""

    def order(self, cases: int) -> Iterable[int]:
        """The indexes of the cases, in the order to ask them."""
        return range(cases)

    async def after(self, row: Row) -> None:
        """Take note of a finished row, and return when another may be asked."""

    def reason_to_stop(self) -> str | None:
        """Why no more cases are needed, once that is so."""
        return None
