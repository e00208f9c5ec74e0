"""What calls cost, and the budget that they share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.runners.prices import listed_price
from evalkeel.runners.types import Completion, Failure, ModelError, Request, Usage
from evalkeel.settings.models import ModelSpec, Price


def estimate_tokens(text: str) -> int:
    """Roughly four ASCII characters to a token, and one token for each other character."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return -(-ascii_length // 4) + len(text) - ascii_length


def cost_of(usage: Usage, price: Price) -> float | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    per_million = (
        (usage.input_tokens - cached - written) * price.input
        + cached * (price.input if price.cached_input is None else price.cached_input)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + usage.output_tokens * price.output
    )
    return round(per_million / 1e6, 12)


class Budget:
    """Dollars that a command's models and judges may spend together."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._spent = 0.0
        self._dearest: float | None = None
        self._in_flight = 0
        self._waiting: list[asyncio.Future[None]] = []

    @asynccontextmanager
    async def call(self) -> AsyncIterator[None]:
        """Room for one call, while the money would last if those in flight were all dear."""
        while self._in_flight and (
            self._dearest is None or self._spent + self._in_flight * self._dearest >= self.limit
        ):
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        if self._spent >= self.limit:
            raise ModelError(f"the budget of ${self.limit:g} is spent", Failure.FATAL)
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            while self._waiting:
                if not (turn := self._waiting.pop(0)).done():
                    turn.set_result(None)

    def spend(self, dollars: float) -> None:
        self._spent += dollars
        self._dearest = max(dollars, self._dearest or 0)


class Meter:
    """Prices one model's calls, and charges them to the budget."""

    def __init__(self, spec: ModelSpec, address: str | None, budget: Budget | None) -> None:
        self._spec = spec
        self._address = address
        self._budget = budget
        self.typical_output_tokens = 0
        if budget and self.price is None:
            raise InputError(
                f"a budget needs the price of '{spec.label}', which is unknown. Add it to the "
                "model's settings, in dollars per million tokens: price: {input: 0.15, output: 0.6}"
            )

    @cached_property
    def price(self) -> Price | None:
        return self._spec.price or listed_price(self._spec, self._address)

    def charge(self, request: Request, answer: Completion) -> Usage:
        """The answer's usage, with its cost where that is known."""
        usage = answer.usage
        if usage.output_tokens:
            self.typical_output_tokens = (self.typical_output_tokens + usage.output_tokens) // 2
        if self.price is None:
            return usage
        price = self.price.for_call(usage.input_tokens or 0)
        cost = cost_of(usage, price) if usage.cost is None else usage.cost
        if self._budget:
            # A server that reports no usage must not slip past the budget.
            guess = Usage(estimate_tokens(request.text), estimate_tokens(answer.text))
            self._budget.spend((cost_of(guess, self.price) or 0) if cost is None else cost)
        return msgspec.structs.replace(usage, cost=cost)
