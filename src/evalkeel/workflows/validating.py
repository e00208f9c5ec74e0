"""Check a suite as a run would, without a model."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypedDict

from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.base.loop import block_on
from evalkeel.base.redaction import redact
from evalkeel.core.case import EvalSample
from evalkeel.core.score import UNNAMED
from evalkeel.evaluators.scoring import Scoring
from evalkeel.evaluators.self_check import why_reference_fails
from evalkeel.run.answers import Answers
from evalkeel.run.checks import CheckedCases, check_cases
from evalkeel.run.episode_answers import EpisodeAnswers, episode_settings
from evalkeel.run.trials import RecordedTrials
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.pool import ModelPool
from evalkeel.settings.project import Settings
from evalkeel.suite.suite import EvalSuite, FaultySuite
from evalkeel.workflows.pipeline import Dataset, filter_suite, load_prompt, read_suite
from evalkeel.workflows.running import metrics_for

log = logging.getLogger(__name__)

_SCORED_AT_ONCE = 16


class MetricCounts(TypedDict):
    cases: int
    must_pass: int
    """In how many of those the metric itself is marked so."""


class FailingReference(TypedDict):
    """A case whose own reference, given as the answer, does not pass."""

    id: str
    where: str
    metric: str | None
    reason: str


class Validation(TypedDict):
    name: str
    version: str | None
    hash: str
    cases: int
    categories: dict[str, dict[str, int]]
    """How many cases of each difficulty."""
    evaluators: dict[str, int]
    metrics: dict[str, MetricCounts]
    """Empty if no metric has a name."""
    must_pass: int
    failing_references: list[FailingReference]
    """A perfect model would fail these. A run accepts them, so they are no faults."""


class _Unnamed(ModelRunner):
    """Holds the place of a model that only a run needs."""

    takes_images = True

    def run(self, prompt: str, **kwargs: Any) -> str:
        raise NotImplementedError("validation asks no model")


def validate(dataset: Dataset, settings: Settings | None = None) -> Validation:
    """What the suite holds, or one `InputError` with every fault."""
    settings = settings or Settings.load()
    with every_fault(settings):
        suite = filter_suite(whole := read_suite(dataset, settings), settings)
    with _scoring(suite, settings) as scoring:
        checked = _check(suite, scoring, settings)
        refuse_floors_on_unknown_names(whole, settings)
        failing = block_on(_failing_references(suite, scoring))
    categories: dict[str, Counter[str]] = {}
    for case in suite:
        categories.setdefault(case.category, Counter())[case.difficulty] += 1
    return Validation(
        name=suite.name,
        version=suite.version,
        hash=checked.suite_hash,
        cases=len(suite),
        categories={name: dict(counts) for name, counts in categories.items()},
        evaluators=checked.methods,
        metrics=metric_counts(suite, settings) if checked.metric_names else {},
        must_pass=sum(case.must_pass for case in suite),
        failing_references=failing,
    )


def metric_counts(suite: EvalSuite, settings: Settings) -> dict[str, MetricCounts]:
    chosen, found = metrics_for(suite, None, settings), dict[str, MetricCounts]()
    for case in suite:
        with suppress(InputError):  # the check of the suite names these faults with their places
            for metric in chosen.for_case(case):
                counts = found.setdefault(metric.name, MetricCounts(cases=0, must_pass=0))
                counts["cases"] += 1
                counts["must_pass"] += metric.must_pass
    return found


def refuse_floors_on_unknown_names(whole: EvalSuite, settings: Settings) -> None:
    """It takes the whole suite, since with filters a typo looks like a name that was left out."""
    if settings.limits.has_floors:
        from evalkeel.analysis.limits import unknown_floors  # numpy is slow to import

        categories = {case.category for case in whole}
        if faults := unknown_floors(settings.limits, categories, metric_counts(whole, settings)):
            raise InputError(*faults)


async def _failing_references(suite: EvalSuite, scoring: Scoring) -> list[FailingReference]:
    found: list[tuple[int, FailingReference]] = []

    async def score_each(cases: Iterator[tuple[int, EvalSample]]) -> None:
        for index, case in cases:
            for metric in scoring.metrics(case):
                if reason := await why_reference_fails(metric.scorer, case):
                    name = None if metric.name == UNNAMED else metric.name
                    failure = FailingReference(
                        id=case.id, where=suite.where(index), metric=name, reason=redact(reason)
                    )
                    found.append((index, failure))

    cases = enumerate(suite)
    await asyncio.gather(*(score_each(cases) for _ in range(_SCORED_AT_ONCE)))
    return [failure for _, failure in sorted(found, key=lambda each: each[0])]


@contextmanager
def every_fault(settings: Settings) -> Iterator[None]:
    """When some rows cannot be read, add what evaluators and templates find in the others."""
    try:
        yield
    except FaultySuite as faulty:
        try:
            if len(faulty.sound):
                with _scoring(faulty.sound, settings) as scoring:
                    _check(faulty.sound, scoring, settings)
        except InputError as more:
            raise InputError(*faulty.faults, *more.faults) from None
        raise


@contextmanager
def _scoring(suite: EvalSuite, settings: Settings) -> Iterator[Scoring]:
    """A judge's place is held for `llm_judge`. `auto` has one only if it is named."""
    models = ModelPool(settings, () if settings.judge else [_Unnamed()], dry=True)
    scoring = Scoring(models, metrics_for(suite, None, settings), judged=bool(settings.judge))
    try:
        yield scoring
        if not settings.judge and models.judges_in_use():
            log.info("some cases are scored by a judge, so a run needs --judge.")
    finally:
        block_on(scoring.aclose())
        block_on(models.aclose())


def _check(suite: EvalSuite, scoring: Scoring, settings: Settings) -> CheckedCases:
    for prompt in [load_prompt(path, suite, settings) for path in settings.prompt or [None]]:
        answers: Answers = RecordedTrials()
        if not (suite[0].is_recorded or suite[0].trials):
            # Only a run knows its model, and so whether that has a price.
            info = replace(episode_settings(settings), episode_cost=None)
            client = ModelPool().candidate(_Unnamed())
            answers = EpisodeAnswers(client, prompt, ModelPool(settings, dry=True), info)
        checked = check_cases(suite, scoring, answers)
    return checked
