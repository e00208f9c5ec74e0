"""Score a run's stored answers by a suite whose references or evaluators were mended."""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.base.files import replacing
from evalkeel.core.case import EvalSample
from evalkeel.core.score import Score
from evalkeel.evaluators.metrics import MetricSet
from evalkeel.evaluators.scoring import Metric
from evalkeel.record.directory import PREAMBLES, ROWS, RunRecord
from evalkeel.record.meta import RunMeta
from evalkeel.record.row import NOT_SCORED_YET, Row, encode_row
from evalkeel.report.text import first_ids
from evalkeel.run.answers import StoredAnswers
from evalkeel.run.engine import Observer
from evalkeel.run.grading import kept_scores
from evalkeel.run.plan import Plan
from evalkeel.run.scheduler import Scheduler
from evalkeel.runners.pool import ModelPool
from evalkeel.settings.project import Settings
from evalkeel.suite.evaluator_config import Config, merge_configs
from evalkeel.suite.prompt import Prompt
from evalkeel.suite.questions import own_metadata, question_hash
from evalkeel.suite.suite import EvalSuite
from evalkeel.workflows.pipeline import Dataset, read_suite

log = logging.getLogger(__name__)


class Mending:
    """The mended suite's cases that the run has answers to."""

    def __init__(self, source: RunRecord, dataset: Dataset, settings: Settings) -> None:
        self.source, self.answers, meta = source, StoredAnswers(source), source.meta
        asked_with = meta.prompt_info.prompt
        fixed = read_suite(dataset, settings, [asked_with])
        if by_model := fixed.by_model():
            fixed = by_model.get(meta.model_info.name) or next(iter(by_model.values()))
        MetricSet.of(suite=fixed)  # refuses code that a suite names
        _check_prompt(fixed, meta, settings)
        template = meta.prompt_info.recorded_template
        self._variables = {*meta.prompt_info.variables, *Prompt(template=template).variables()}
        self._old = {case.id: case for case in source.suite() if self.answers.has(case, 0)}
        self._old_ids = self._match(fixed)
        """By the id that each case has now."""
        self.suite = fixed.subset(lambda case: case.id in self._old_ids)
        self.suite.name = meta.dataset_info.name
        if len(self.suite) == len(fixed):
            self.suite.filters = dict(meta.dataset_info.filters)
        else:
            self.suite.filters = meta.dataset_info.filters | {"asked_by": source.run_id}
        self.meta = _with_header(meta, fixed)
        """The source's, with the evaluators that the mended suite sets."""

    def plan(self, chosen: MetricSet, models: ModelPool) -> Plan:
        return _SeededPlan(self, chosen, models)

    def rows(self, plan: Plan) -> Iterator[Row]:
        """The stored answers, with the scores that stand. No judge is paid for those again."""
        places: dict[str, list[int]] = {}
        for place, case in enumerate(self.suite):
            places.setdefault(self._old_ids[case.id], []).append(place)
        for old in self.source.rows():
            if old.prediction is None or old.masked:  # the engine copies these
                continue
            for case in map(self.suite.__getitem__, places.get(old.id, ())):
                metrics = plan.scoring.metrics(case)
                same = self._as_judged(case) == self._as_judged(self._old[old.id])
                row = replace(old, id=case.id, reference=case.reference)
                row.case_hash = case.content_hash(self.meta.prompt_info.variables)
                row.category, row.difficulty = case.category, case.difficulty
                row.tags, row.group = case.tags, case.group
                yield to_score_again(row, metrics, kept_scores(old, metrics) if same else {})

    def _as_judged(self, case: EvalSample) -> Any:
        return case.content_hash(), case.expected_pattern, case.turns, own_metadata(case)

    def _match(self, fixed: EvalSuite) -> dict[str, str]:
        """By id. An id that the reader derives changes with the reference, so also by question."""
        questions = {id_: question_hash(case, self._variables) for id_, case in self._old.items()}
        ids = {case.id for case in fixed}
        spare: dict[str, list[str]] = {}
        for id_ in reversed(questions):
            if id_ not in ids:
                spare.setdefault(questions[id_], []).append(id_)
        matched, changed, new = {}, [], []
        for case in fixed:
            question = question_hash(case, self._variables)
            if questions.get(case.id) == question:
                matched[case.id] = case.id
            elif case.id in questions:
                changed.append(case.id)
            elif spare.get(question):
                matched[case.id] = spare[question].pop()
            else:
                new.append(case.id)
        name, run_id = fixed.path or fixed.name, self.source.run_id
        if not matched:
            raise InputError(
                f"run '{run_id}' asked none of the questions in {name}. Only references and "
                "evaluators can be mended: ask a changed question with 'evalkeel run'."
            )
        remedy = (
            f"They are left out, so the run is partial. Ask them: evalkeel run {name} --case ID"
        )
        _warn("the question changed, so the stored answer does not count", changed, remedy)
        if not self.source.meta.partial:
            _warn(f"run '{run_id}' has no answer", new, remedy)
        if gone := [id_ for left in spare.values() for id_ in left]:
            log.info("these cases are not in %s, and are left out: %s.", name, first_ids(gone))
        return matched


class _SeededPlan(Plan):
    def __init__(self, mending: Mending, chosen: MetricSet, models: ModelPool) -> None:
        super().__init__(mending.suite, mending.answers, chosen, models)
        self._mending = mending

    async def complete(
        self,
        record: RunRecord,
        observers: Iterable[Observer] = (),
        scheduler: Scheduler | None = None,
    ) -> None:
        seed_journal(self._mending.source, record, self._mending.rows(self))
        await super().complete(record, observers, scheduler)


def seed_journal(source: RunRecord, record: RunRecord, rows: Iterable[Row]) -> None:
    """Start a new run with rows that come from `source`. The engine scores what they lack."""
    if (source.path / PREAMBLES).exists():
        shutil.copyfile(source.path / PREAMBLES, record.path / PREAMBLES)
    with replacing(record.path / ROWS) as file:
        file.writelines(encode_row(row) + b"\n" for row in rows)


def to_score_again(row: Row, metrics: Sequence[Metric], kept: dict[str, Score]) -> Row:
    """The row with only the scores that are `kept`, and nothing spent."""
    row.set_scores({m.name: m.unscored("evaluator_error", NOT_SCORED_YET) for m in metrics} | kept)
    row.judge_usage = None
    return row


def _warn(fault: str, ids: Sequence[str], remedy: str) -> None:
    if ids:
        log.warning("%s for %d of the cases: %s. %s", fault, len(ids), first_ids(ids), remedy)


def _check_prompt(fixed: EvalSuite, meta: RunMeta, settings: Settings) -> None:
    """A suite's own system text and template are part of every question."""
    info = meta.prompt_info
    asked: dict[str, str | None] = (
        {"template": info.recorded_template} if info.recorded_template else {}
    )
    if meta.model_info.spec:
        asked = {"template": info.prompt.template, "system": info.prompt.system}
    replaced = {"template": settings.prompt, "system": settings.prompt or settings.system}
    for part, text in asked.items():
        if not replaced[part] and getattr(fixed.prompt, part) not in (None, text):
            raise InputError(
                f"the '{part}' of {fixed.path or fixed.name} is not the one that run "
                f"'{meta.run_id}' was asked with, so every question changed. Ask them with "
                f"'evalkeel run', or rescore by a copy of the suite that has no '{part}'."
            )


def _with_header(meta: RunMeta, fixed: EvalSuite) -> RunMeta:
    """What the suite's header now says differently wins. The rest stays as the run had it."""
    old, info = meta.dataset_info, meta.evaluator_info
    metrics = dict(info.metrics)
    for name in {**old.metrics, **fixed.metrics}:
        before, now = old.metrics.get(name), fixed.metrics.get(name)
        if now is not None:
            metrics[name] = _edited(metrics.get(name, {}), before, now)
            if now == before and name not in info.metrics:  # the run had dropped it
                del metrics[name]
        elif before is not None:
            metrics.pop(name, None)
    config = _edited(info.config, old.evaluator_config, fixed.evaluator_config)
    return replace(meta, evaluator_info=replace(info, config=config, metrics=metrics))


def _edited(used: Config, before: Config | None, now: Config) -> Config:
    if now == before:
        return used
    return merge_configs({k: v for k, v in used.items() if k not in (before or {})}, now)
