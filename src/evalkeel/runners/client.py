"""A runner with all that goes around a call: slots, rates, deadline, retries, cost and cache."""

import asyncio
from contextlib import suppress
from time import perf_counter
from typing import Any

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import describe_error, redact_data, remember_secrets_in
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.cache import AnswerCache
from evalkeel.runners.cost import Budget, Meter, estimate_tokens
from evalkeel.runners.pacing import Rate, Slots
from evalkeel.runners.retries import Attempts, Health
from evalkeel.runners.types import Completion, Failure, ModelError, Request
from evalkeel.settings.models import ModelSpec

OBJECT_PROVIDER = "object"
"""Marks a runner that was passed as an object, and so cannot be built again from a record."""


def spec_of(runner: ModelRunner) -> ModelSpec:
    kind = type(runner)
    if all(getattr(kind, m) is getattr(ModelRunner, m) for m in ("run", "batch_run", "complete")):
        raise InputError(f"{kind.__name__} needs a method run(self, prompt, **kwargs) -> str.")
    names = (getattr(runner, attribute, None) for attribute in ("name", "model_name", "model"))
    name = next((name for name in names if isinstance(name, str) and name), kind.__name__)
    return ModelSpec(model=f"{OBJECT_PROVIDER}:{kind.__module__}:{kind.__qualname__}", name=name)


async def attempt(runner: ModelRunner, request: Request, timeout: float | None) -> Completion:
    """One timed call. Whatever goes wrong is a `ModelError`."""
    started = perf_counter()
    try:
        async with asyncio.timeout(timeout):
            answer = await runner.complete(request)
        latency = perf_counter() - started if answer.latency_s is None else answer.latency_s
    except ModelError:
        raise
    except TimeoutError:
        limit = f" within {timeout:g} s; --timeout allows longer" if timeout else ""
        raise ModelError(f"no complete answer{limit}", Failure.TIMEOUT) from None
    except ConnectionError as error:
        raise ModelError(describe_error(error), Failure.PASSING) from None
    except Exception as error:
        raise ModelError(describe_error(error)) from None
    return msgspec.structs.replace(answer, latency_s=round(latency, 6))


class ModelClient:
    def __init__(
        self,
        runner: ModelRunner,
        spec: ModelSpec,
        budget: Budget | None = None,
        cache: AnswerCache | None = None,
    ) -> None:
        remember_secrets_in(getattr(runner, "__dict__", {}))
        self.runner = runner
        self.spec = spec
        self.concurrency = spec.concurrency or runner.default_concurrency()
        self.meter = Meter(spec, budget)
        self.identity = content_hash([spec.model, self.settings()])
        """The hash of the model and its settings as they were asked for."""
        self.calls = 0
        """Requests sent, retries included."""
        self._timeout = spec.timeout or runner.timeout
        self._cache = cache
        self._slots = Slots(self.concurrency)
        self._request_rate = Rate(spec.requests_per_minute) if spec.requests_per_minute else None
        self._token_rate = Rate(spec.tokens_per_minute) if spec.tokens_per_minute else None
        self._health = Health()
        self._stop_error: ModelError | None = None
        self._stopped = asyncio.Event()

    @classmethod
    def around(cls, runner: ModelRunner) -> "ModelClient":
        runner.prepare()
        return cls(runner, spec_of(runner))

    def settings(self) -> dict[str, Any]:
        """The runner's settings as they stand now, safe to store."""
        # A user's class need not report the options that it was built with.
        given = self.spec.options if self.spec.provider == "python" else {}
        settings: dict[str, Any] = redact_data(given | self.runner.describe())
        return settings

    def stop(self, reason: str) -> None:
        """Make no more calls. Those in flight finish, since they are paid for."""
        self._stop_error = self._stop_error or ModelError(reason, Failure.FATAL)
        self._stopped.set()
        self._slots.resume()

    async def complete(self, request: Request) -> Completion:
        """The answer, or a `ModelError` that is either final for this request or `FATAL`."""
        if self._cache is None:
            return await self._call_until_done(request)
        key = content_hash([self.identity, self.spec.base_url, self.spec.options, request])
        if (answer := self._cache.get(key)) is None:
            answer = await self._call_until_done(request)
            self._cache.put(key, answer)
        return answer

    async def _call_until_done(self, request: Request) -> Completion:
        attempts = None
        while True:
            self._refuse_if_stopped()
            await self._slots.acquire(first_in_line=attempts is not None)
            successes_before = self._health.successes
            try:
                return await self._call(request)
            except ModelError as error:
                attempts = attempts or Attempts(self.spec.retries, self._health, successes_before)
                wait = self._wait_after(error, attempts)
            finally:
                self._slots.release()
            await self._sleep(wait)

    def _wait_after(self, error: ModelError, attempts: Attempts) -> float:
        try:
            wait = attempts.wait_after(error)
        except ModelError as final:
            if final.failure is Failure.FATAL:
                self.stop(str(final))
            raise
        if error.failure is Failure.THROTTLED and not self._stop_error:
            self._slots.throttled(wait)
        return wait

    async def _call(self, request: Request) -> Completion:
        reserved = 0
        if self._token_rate:
            reserved = estimate_tokens(request.text) + self.meter.typical_output_tokens
            await self._sleep(self._token_rate.reserve(reserved))
        if self._request_rate:
            await self._sleep(self._request_rate.reserve(1))
        self._refuse_if_stopped()
        self.meter.check_budget()
        self.calls += 1
        answer = await attempt(self.runner, request, self._timeout)
        self._health.succeeded()
        self._slots.succeeded()
        usage = self.meter.charge(request, answer)
        if self._token_rate and usage.input_tokens is not None:
            self._token_rate.correct(usage.input_tokens + (usage.output_tokens or 0) - reserved)
        return answer if usage is answer.usage else msgspec.structs.replace(answer, usage=usage)

    def _refuse_if_stopped(self) -> None:
        if self._stop_error:
            raise self._stop_error.with_traceback(None)

    async def _sleep(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
