"""The models that one run calls, each built once."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from evalkeel.base.errors import InputError, import_extra
from evalkeel.base.hashing import content_hash
from evalkeel.base.identity import cache_arguments
from evalkeel.core.case import EvalSample
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.client.cache import AnswerCache
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.client.cost import Budget
from evalkeel.runners.client.description import spec_of
from evalkeel.runners.contract import Runner
from evalkeel.runners.registry import RunnerSource, as_runner
from evalkeel.settings.models import ModelEntry, ModelSpec
from evalkeel.settings.project import Settings

if TYPE_CHECKING:
    from evalkeel.runners.cluster.client import Cluster

log = logging.getLogger(__name__)

Model = ModelEntry | RunnerSource


def check_takes_images(client: ModelClient | None, case: EvalSample, remedy: str = "") -> None:
    """Refuse a case whose images this model or judge would never see."""
    if client and case.all_images and (reason := client.runner.why_no_images()):
        raise InputError(
            f"it has images, and '{client.spec.label}' takes none. {reason} {remedy}".strip()
        )


class ModelPool:
    def __init__(
        self,
        settings: Settings | None = None,
        judges: Sequence[Model] = (),
        budget: Budget | None = None,
        *,
        dry: bool = False,
    ) -> None:
        """A `dry` pool will make no call, so it needs no keys."""
        self._dry = dry
        self.settings = settings or Settings()
        self._judges = judges or self.settings.judge
        self._judges_used = False
        self._budget = budget
        self._cache = (
            AnswerCache(self.settings.results_dir) if self.settings.cache and not dry else None
        )
        self.cluster: Cluster | None = None
        if self.settings.cluster and not dry:
            import_extra("distributed", "dask")
            from evalkeel.runners.cluster import client as cluster

            self.cluster = cluster.join(self.settings.cluster)
        self._clients: dict[tuple[str, object], ModelClient] = {}

    def candidate(self, model: Model, *, cached: bool = True) -> ModelClient:
        """The model under test. If not `cached`, it is asked even where the cache is on."""
        return self._client("candidate", model, cached=cached)

    @property
    def has_judges(self) -> bool:
        return bool(self._judges)

    def judges(self) -> list[ModelClient]:
        """The judges that the user named for the run; there may be none."""
        self._judges_used = True
        return [self._client("judge", judge) for judge in self._judges]

    def judges_in_use(self) -> list[ModelSpec]:
        return [client.spec for client in self.judges()] if self._judges_used else []

    def judge_named(self, name: str) -> ModelClient:
        """A judge that a suite asks for. A data file must not be able to import code."""
        if name.startswith("python:"):
            raise InputError(
                f"a suite cannot name code to run ('{name}'). Give it a name under 'models' in "
                "evalkeel.yaml, and use that name."
            )
        return self._client("judge", name)

    def user_named(self, name: str, recorded: ModelSpec | None = None) -> ModelClient:
        """A simulated user. Like a judge, it takes none of the tested model's settings."""
        return self._client("judge", recorded) if recorded else self.judge_named(name)

    def adopt(self, runner: ModelRunner, spec: ModelSpec) -> ModelClient:
        """A client for an evaluator's own kind of runner. Equal specs share the first one."""
        key = type(runner).__name__, content_hash(spec)
        if key not in self._clients:
            self._prepare(runner)
            self._clients[key] = ModelClient(runner, spec, self._budget)
        return self._clients[key]

    def stop(self, reason: str) -> None:
        for client in self._clients.values():
            client.stop(reason)

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.runner.aclose()
        if self._cache:
            self._cache.close()
        if self.cluster:
            self.cluster.leave()
            self.cluster = None

    def _client(self, role: str, model: Model, *, cached: bool = True) -> ModelClient:
        is_named = isinstance(model, str | dict | ModelSpec)
        key = role, content_hash(model) if is_named else id(model)
        if key not in self._clients:
            spec = self._spec(role, model)
            source = spec if isinstance(model, str | dict) else model
            runner = self.cluster.runner(source, spec) if self.cluster else as_runner(source)
            self._prepare(runner)
            cache = None
            if cached:
                cache = self._cache if is_named else self._cache_for_object(model, spec)
            self._clients[key] = ModelClient(runner, spec, self._budget, cache)
        return self._clients[key]

    def _cache_for_object(self, model: object, spec: ModelSpec) -> AnswerCache | None:
        if self._cache and not (
            isinstance(model, ModelRunner) and all(cache_arguments(model).values())
        ):
            log.warning(
                "'%s' is not cached, since it cannot be told from another like it. A ModelRunner "
                "is, if it keeps each constructor argument as plain data under the same name.",
                spec.label,
            )
            return None
        return self._cache

    def _prepare(self, runner: Runner) -> None:
        if not self._dry:
            runner.prepare()

    def _spec(self, role: str, model: Model) -> ModelSpec:
        if isinstance(model, ModelSpec):
            return model
        if not (isinstance(model, str | dict | ModelRunner) or callable(model)):
            raise InputError(f"a {type(model).__name__} is not a model. Subclass ModelRunner.")
        entry = model if isinstance(model, str | dict) else msgspec.to_builtins(spec_of(model))
        return (self.settings.judge_spec if role == "judge" else self.settings.model_spec)(entry)
