"""A scheduled job's calls: its runs, and then their suspect cases again."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from evalkeel.base.errors import EvalkeelError, RunStopped
from evalkeel.record.directory import RunRecord
from evalkeel.record.summary import Report
from evalkeel.run.engine import Observer
from evalkeel.settings.project import Settings
from evalkeel.workflows.confirming import confirm_run
from evalkeel.workflows.matrix import Matrix

log = logging.getLogger(__name__)


def run_job(
    suite: str, settings: Settings, observers: Iterable[Observer]
) -> Iterator[Report | RunStopped]:
    """Asking again comes last, with what is left of the budget. Its failure only warns."""
    matrix = Matrix(suite, settings, observers=observers)
    # A record keeps no secrets, so the models are called as this job has them.
    as_run: dict[str, dict[str, Any]] = {
        meta.run_id: {
            "model": plan.answers.client and plan.answers.client.spec,
            "metrics": plan.scoring.chosen,
            "judges": settings.judge,
            "budget": pipeline.budget,
        }
        for pipeline, plan, meta in matrix.cells
    }
    finished = []
    for outcome in matrix.run():
        yield outcome
        if not isinstance(outcome, RunStopped) and settings.confirm_calls != 0:
            finished.append(outcome["run_id"])
    for run_id in finished:
        try:
            confirm_run(RunRecord(settings.results_dir / run_id), settings, **as_run[run_id])
        except EvalkeelError as error:
            log.warning("%s", error)
