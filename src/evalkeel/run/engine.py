"""Ask, score and write each row that the journal lacks."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkeel.base.clock import now
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Usage
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.scoring import Scorer, Scoring
from evalkeel.record.journal import Journal
from evalkeel.record.meta import RunMeta
from evalkeel.record.row import Row
from evalkeel.run.answers import Answers, StoredAnswers
from evalkeel.runners.client.pool import ModelPool
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.suite.suite import EvalSuite

if TYPE_CHECKING:
    from evalkeel.evaluators.cluster import RemoteScoring

# Rows that may wait for a retry or a slow evaluator while the model is kept busy with others.
_ROWS_WAITING = 512


class Observer:
    """Told of a run's progress. The gate's observer also steers it."""

    def started(self, meta: RunMeta, total: int, done: int) -> None:
        """`done` of the `total` rows were scored before."""

    def finished_row(self, row: Row) -> None: ...

    def ended(self) -> None: ...

    def order(self, suite: EvalSuite) -> Iterable[int] | None:
        """The indexes of the cases in the order to ask them, if this observer may stop the run."""
        return None

    async def room(self) -> None:
        """Wait until the observer that steers the run wants another row asked."""

    def enough(self) -> str | None:
        """Why no more cases are needed, once that is so."""
        return None


class Engine:
    def __init__(
        self,
        meta: RunMeta,
        suite: EvalSuite,
        answers: Answers,
        scoring: Scoring,
        models: ModelPool,
        journal: Journal,
        observers: Iterable[Observer] = (),
    ) -> None:
        self._meta = meta
        self._suite = suite
        self._answers = answers
        self._scoring = scoring
        self._models = models
        self._journal = journal
        self._observers = list(observers)
        self._steering: Observer | None = None
        self._fixed_time = None if meta.timestamp == meta.created else meta.timestamp
        self._remote: RemoteScoring | None = None
        if models.cluster:
            from evalkeel.evaluators import cluster

            self._remote = cluster.RemoteScoring(models.cluster, scoring, models.settings)
        self.stop_error: str | None = None
        self.stopped_early: str | None = None

    async def run(self) -> None:
        order: Iterable[int] = range(len(self._suite))
        width = self._answers.concurrency + _ROWS_WAITING
        for observer in self._observers:
            if (chosen := observer.order(self._suite)) is not None:
                # Answers that run ahead of the decision would be paid for in vain.
                self._steering, order, width = observer, chosen, self._answers.concurrency
        total, done = len(self._journal), self._journal.count_scored()
        jobs = self._jobs(order)
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(min(width, total - done))]
        try:
            for observer in self._observers:
                observer.started(self._meta, total, done)
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            if self._remote:
                self._remote.cancel()
            for observer in self._observers:
                observer.ended()

    def _jobs(self, order: Iterable[int]) -> Iterator[tuple[int, EvalSample, int]]:
        repeats = self._meta.repeats
        for index in order:
            if self._steering and not self.stop_error and (reason := self._steering.enough()):
                self.stopped_early = reason
                return
            case = None
            for repeat in range(repeats):
                if not self._journal.is_scored(slot := index * repeats + repeat):
                    case = case or self._suite[index]
                    yield slot, case, repeat

    async def _work(self, jobs: Iterator[tuple[int, EvalSample, int]]) -> None:
        for slot, case, repeat in jobs:
            row = self._journal.append(slot, await self._complete(slot, case, repeat))
            for observer in self._observers:
                observer.finished_row(row)
            if self._steering:
                await self._steering.room()

    async def _complete(self, slot: int, case: EvalSample, repeat: int) -> Row:
        scorer = self._scoring.scorer(case)
        row = self._journal.get(slot)
        if row is None or row.masked or (answer := row.answer()) is None:
            try:
                answer = await self._answers.get(case, repeat)
            except ModelError as error:
                row = self._row(case, repeat, scorer, None)
                row.error = self._describe(error)
                return row
            row = self._row(case, repeat, scorer, answer)
            stored = self._answers if isinstance(self._answers, StoredAnswers) else None
            if stored and (source := stored.masked_row(case, repeat)):
                return _scored_as_before(row, source)
            if self._answers.paid and not scorer.evaluator.instant:
                self._journal.append(slot, row)
        await self._score(row, case, answer, scorer)
        return row

    async def _score(self, row: Row, case: EvalSample, answer: Completion, scorer: Scorer) -> None:
        usage: Usage | None = None
        try:
            verdict = await self._place(scorer).verdict(case, answer)
        except EvaluatorError as error:
            row.error, row.detail, usage = str(error), error.detail, error.usage
        except ModelError as error:
            row.error = self._describe(error, "the judge failed: ")
        else:
            row.status, row.error, usage = "scored", None, verdict.usage
            row.score, row.passed = verdict.score, scorer.passes(verdict.score)
            row.extracted, row.detail = verdict.extracted, verdict.detail
            if verdict.flags:
                row.flags = tuple(dict.fromkeys(row.flags + verdict.flags))
        if usage:
            row.judge_usage = row.judge_usage + usage if row.judge_usage else usage

    def _place(self, scorer: Scorer) -> "Scorer | RemoteScoring":
        """A rule is quicker than its trip to a worker. Judges are paced here and called there."""
        evaluator = scorer.evaluator
        if self._remote is None or evaluator.instant or evaluator.paid_calls():
            return scorer
        return self._remote

    def _describe(self, error: ModelError, source: str = "") -> str:
        """The row's error. A fatal one also stops every model; the rows left are still written."""
        if error.failure is not Failure.FATAL:
            return str(error)
        if not self.stop_error:
            self.stop_error = f"{source}{error}"
            self._models.stop(self.stop_error)
        return f"the run stopped: {self.stop_error}"

    def _row(self, case: EvalSample, repeat: int, scorer: Scorer, answer: Completion | None) -> Row:
        return Row.unscored(
            case,
            repeat,
            answer,
            case_hash=case.content_hash(self._meta.prompt_info.variables),
            evaluator=scorer.name,
            evaluator_hash=scorer.hash_for(case),
            timestamp=self._fixed_time or now(),
        )


def _scored_as_before(row: Row, source: Row) -> Row:
    """A masked answer is not what the model said, so only its first verdict can stand."""
    if source.status == "scored" and source.evaluator_hash == row.evaluator_hash:
        return replace(source, timestamp=row.timestamp, judge_usage=None)
    error = "a secret was masked in this answer, so it cannot be scored anew. Ask the model again."
    return replace(row, masked=True, error=error)
