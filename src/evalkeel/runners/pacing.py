"""How many requests may be in flight, and how fast they may start."""

import asyncio
from collections import deque
from time import monotonic

# One more slot is tried after this many successes, so a server that throttles a few requests
# at any load does not talk the limit down to nothing.
_SUCCESSES_PER_SLOT = 10


class Slots:
    """A limit on requests in flight that falls at a 429 and creeps back to its ceiling."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._paused = False

    async def acquire(self, *, first_in_line: bool) -> None:
        if not self._waiting and self._has_room():
            self._in_flight += 1
            return
        turn = asyncio.get_running_loop().create_future()
        if first_in_line:
            self._waiting.appendleft(turn)
        else:
            self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._in_flight -= 1
        self._admit()

    def succeeded(self) -> None:
        if self._limit < self._ceiling:
            self._limit += 1 / min(self._limit, _SUCCESSES_PER_SLOT)

    def throttled(self, wait: float) -> None:
        """The server took the others in flight and not this one. If it was alone, all wait."""
        others = self._in_flight - 1
        self._limit = max(1, min(self._limit, others))
        if not others:
            self._paused = True
            asyncio.get_running_loop().call_later(wait, self.resume)

    def resume(self) -> None:
        self._paused = False
        self._admit()

    def _has_room(self) -> bool:
        return self._in_flight + 1 <= self._limit and not self._paused

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)


class Rate:
    """Spreads requests or tokens evenly over the minute."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._free_at = 0.0

    def reserve(self, amount: float) -> float:
        """Book `amount`, and return the seconds to wait before using it."""
        now = monotonic()
        start = max(now, self._free_at)
        self._free_at = start + amount * self._seconds_each
        return start - now

    def correct(self, amount: float) -> None:
        """Book the difference between what was used and what was reserved."""
        self._free_at += amount * self._seconds_each
