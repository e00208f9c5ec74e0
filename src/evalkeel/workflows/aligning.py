"""Make two runs comparable: the same case hashes, and the same evaluators."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from evalkeel.analysis.pairing import Pair, Pairing, pair_cases
from evalkeel.analysis.results import CaseResult, RunResults
from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.scoring import Metric, Scoring
from evalkeel.record.directory import RunRecord
from evalkeel.record.row import Row, combined_hash
from evalkeel.run.grading import Grader
from evalkeel.suite.suite import EvalSuite
from evalkeel.workflows.sources import ComparedRun

_RESCORED_AT_ONCE = 32
_PAID = "The new evaluator calls a paid judge. --rescore lets it score the base's answers."

SuiteLoader = Callable[[], EvalSuite | None]
Rescoring = Literal["rules", "free", "paid"]
"""The dearest evaluators that may score a base again. `rules` run no model and no code."""


def hashed_alike(*runs: tuple[RunResults, SuiteLoader]) -> list[list[CaseResult]]:
    """Each run's cases. A hash covers the metadata that a template uses, and templates differ."""
    own = [set(results.meta.prompt_info.variables) for results, _ in runs]
    if all(variables == own[0] for variables in own):
        return [results.cases for results, _ in runs]
    suites = [load() for _, load in runs]
    # A baseline file cannot be hashed again, so the others follow it.
    fixed = [variables for variables, suite in zip(own, suites, strict=True) if suite is None]
    shared = fixed[0] if fixed else set().union(*own)
    alike = []
    for (results, _), variables, suite in zip(runs, own, suites, strict=True):
        if suite is None or variables == shared:
            alike.append(results.cases)
        else:
            hashes = {case.id: case.content_hash(shared) for case in suite}
            alike.append([replace(case, case_hash=hashes[case.id]) for case in results.cases])
    return alike


def pair_with(base: ComparedRun, new: RunResults, load_suite: SuiteLoader) -> Pairing:
    return pair_cases(*hashed_alike((base.results, base.suite), (new, load_suite)))


def reuse_scores(pairs: Sequence[Pair], base: ComparedRun, new: ComparedRun) -> bool:
    """If both runs hold the same answers, as after `rescore`, no evaluator need be asked."""
    if not (base.record and new.record):
        return False
    pairs = [pair for pair in pairs if pair.new.scores]
    given = {rows[0].id: _answers_hash(rows) for rows in new.rows_of({p.new.id for p in pairs})}
    expected = {pair.base.id: given[pair.new.id] for pair in pairs}
    if any(_answers_hash(rows) != expected[rows[0].id] for rows in base.rows_of(expected)):
        return False
    for pair in pairs:
        pair.like = replace(pair.new, id=pair.base.id)
    return True


def _answers_hash(rows: Sequence[Row]) -> str:
    return content_hash([(row.prediction, row.tool_calls) for row in rows])


async def rescore_base(
    pairs: Sequence[Pair], base: ComparedRun, suite: EvalSuite, scoring: Scoring, allowed: Rescoring
) -> list[str]:
    """Score the base's answers as the new run's are, in memory. Returns why some were not."""
    if base.record is None:
        if all(pair.base.scored_by(each.evaluator_hash) for pair in pairs for each in _new(pair)):
            return []
        return [
            "A baseline file holds no answers, so they cannot be scored with the new evaluator. "
            "Run 'evalkeel rescore --history' where the baseline's run is kept, and commit the "
            "baseline that it carries over. If you changed the scoring, make one run with it first."
        ]
    by_new_id = {pair.new.id: pair for pair in pairs}
    work: dict[str, tuple[Pair, int, Sequence[Metric]]] = {}
    obstacles: dict[str, None] = {}
    for index, case in enumerate(suite):
        if pair := by_new_id.get(case.id):
            metrics, obstacle = _metrics_as_run(scoring, case, pair, allowed)
            if obstacle:
                obstacles[obstacle] = None
            else:
                work[pair.base.id] = pair, index, metrics

    async def score_each(record: RunRecord, cases: Iterator[list[Row]]) -> None:
        for rows in cases:
            pair, index, wanted = work[rows[0].id]
            case = suite[index]
            metrics = [
                metric
                for metric in wanted
                if allowed == "paid"
                or pair.base.scored_by(metric.hash)
                or await _is_free(metric, record, rows, case)
            ]
            if len(metrics) < len(wanted):
                obstacles[_PAID] = None
            if not metrics:
                continue
            if error := await _rescore(record, rows, case, metrics):
                obstacles.setdefault(f"The new evaluator failed on a base answer: {error}")
            _keep(pair, rows, failed=bool(error))

    cases = base.rows_of(work)
    await asyncio.gather(*(score_each(base.record, cases) for _ in range(_RESCORED_AT_ONCE)))
    return list(obstacles)[:3]


def _new(pair: Pair) -> Iterable[CaseResult]:
    return pair.new.by_metric().values()


def _keep(pair: Pair, rows: Sequence[Row], *, failed: bool) -> None:
    """Put the base's new scores in its pair: all of them, or those of some metrics."""
    result = CaseResult.of(rows)
    if not failed and result.evaluator_hash == pair.new.evaluator_hash:
        pair.like = result
    elif pair.new.metrics:
        pair.rescored = _without_failures(result, rows)


def _without_failures(result: CaseResult, rows: Sequence[Row]) -> CaseResult | None:
    """Without the metrics whose evaluator failed on one of these rows."""
    scores = (each for row in rows for each in row.metric_scores().items())
    failed = {name for name, score in scores if score.status == "evaluator_error"}
    sound = tuple(metric for metric in result.metrics if metric.name not in failed)
    return replace(result, metrics=sound) if sound else None


def _metrics_as_run(
    scoring: Scoring, case: EvalSample, pair: Pair, allowed: Rescoring
) -> tuple[Sequence[Metric], str | None]:
    """The metrics that scored the new case, or else why they cannot be had."""

    def are_the_same(metrics: Sequence[Metric]) -> bool:
        return combined_hash([metric.hash for metric in metrics]) == pair.new.evaluator_hash

    # A judge may be at hand that the new run's `auto` did not have.
    with suppress(InputError):
        if are_the_same(metrics := scoring.metrics(case, judged=False)):
            return metrics, None
    if allowed == "rules" and scoring.judged:
        return (
            (),
            "The new evaluator may need a judge, which a page never calls. Use 'evalkeel compare'.",
        )
    if are_the_same(metrics := scoring.metrics(case)):
        return metrics, None
    names = ", ".join(metric.scorer.name for metric in metrics)
    return (), f"'{names}' has changed since the new run. Rescore that run, and compare again."


async def _is_free(metric: Metric, record: RunRecord, rows: list[Row], case: EvalSample) -> bool:
    """Whether the metric can score these answers without a paid call."""
    evaluator = metric.scorer.evaluator
    for row in rows if evaluator.paid_calls() else ():
        if (answer := record.answer(row, case)) and await evaluator.calls_needed(case, answer):
            return False
    return True


async def _rescore(
    record: RunRecord, rows: list[Row], case: EvalSample, metrics: Sequence[Metric]
) -> str | None:
    """Change the rows' scores in place. Gives the first error, if an answer was not scored."""
    error = None
    for row in rows:
        if answer := record.answer(row, case):
            await Grader().grade(row, case, answer, metrics)
            error = error or row.error
        else:
            row.set_scores({m.name: m.unscored("model_error", row.error or "") for m in metrics})
    return error
