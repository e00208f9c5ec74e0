"""Check a suite as a run would, without a model."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

from evalkeel.base.errors import InputError
from evalkeel.base.loop import block_on
from evalkeel.evaluators.scoring import Scoring
from evalkeel.run.answers import Answers, ModelAnswers, RecordedAnswers
from evalkeel.run.checks import CheckedCases, check_cases
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.pool import ModelPool
from evalkeel.settings.project import Settings
from evalkeel.suite.suite import EvalSuite, FaultySuite
from evalkeel.workflows.pipeline import Dataset, filter_suite, load_prompt, read_suite
from evalkeel.workflows.running import metrics_for

log = logging.getLogger(__name__)


class Validation(TypedDict):
    name: str
    version: str | None
    hash: str
    cases: int
    categories: dict[str, dict[str, int]]
    """How many cases of each difficulty."""
    evaluators: dict[str, int]


class _Unnamed(ModelRunner):
    """Holds the place of a model that only a run needs."""

    def run(self, prompt: str, **kwargs: Any) -> str:
        raise NotImplementedError("validation asks no model")


def validate(dataset: Dataset, settings: Settings | None = None) -> Validation:
    """What the suite holds, or one `InputError` with every fault."""
    settings = settings or Settings.load()
    with every_fault(settings):
        suite = filter_suite(read_suite(dataset, settings), settings)
    checked = _check(suite, settings)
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
    )


@contextmanager
def every_fault(settings: Settings) -> Iterator[None]:
    """When some rows cannot be read, add what evaluators and templates find in the others."""
    try:
        yield
    except FaultySuite as faulty:
        try:
            if len(faulty.sound):
                _check(faulty.sound, settings)
        except InputError as more:
            raise InputError(*faulty.faults, *more.faults) from None
        raise


def _check(suite: EvalSuite, settings: Settings) -> CheckedCases:
    stand_in = _Unnamed()
    models = ModelPool(settings, () if settings.judge else [stand_in], dry=True)
    scoring = Scoring(models, metrics_for(suite, None, settings))
    prompts = [load_prompt(path, suite, settings) for path in settings.prompt or [None]]
    try:
        for prompt in prompts:
            answers: Answers = RecordedAnswers()
            if suite[0].response is None:
                answers = ModelAnswers(ModelPool().candidate(stand_in), prompt)
            checked = check_cases(suite, scoring, answers)
        if not settings.judge and models.judges_in_use():
            log.info("some cases are scored by a judge, so a run needs --judge.")
    finally:
        block_on(scoring.aclose())
        block_on(models.aclose())
    return checked
