"""Did a run get worse than another, why, and where."""

from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from evalkeel.analysis.comparison import (
    EXAMPLES,
    Answer,
    CaseChange,
    Comparison,
    compare_results,
)
from evalkeel.analysis.pairing import Pair
from evalkeel.analysis.sufficiency import too_little
from evalkeel.base.errors import InputError
from evalkeel.base.loop import block_on
from evalkeel.evaluators.base import Evaluator
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.report.explanation import explain
from evalkeel.run.record import RunReference
from evalkeel.run.rows import Row
from evalkeel.runners.pool import Model, ModelPool
from evalkeel.settings.project import Settings
from evalkeel.workflows.aligning import Rescoring, pair_with, rescore_base, reuse_scores
from evalkeel.workflows.pipeline import budget_of, with_judges
from evalkeel.workflows.resuming import recorded_judges, recorded_scoring
from evalkeel.workflows.sources import CaseRows, Source

C = TypeVar("C", bound=Comparison)


def compare(
    base: RunReference | None,
    new: RunReference,
    *,
    rescore: bool = False,
    examples: int = EXAMPLES,
    evaluator: Evaluator | None = None,
    judge: Model | Sequence[Model] = (),
    settings: Settings | None = None,
    **options: Any,
) -> Comparison:
    """Compare two runs or baseline files. With no `base`, take the pinned baseline.

    Where the evaluator changed, the base's answers are scored again in memory; `rescore` allows
    that to call paid judges. `evaluator` and `judge` are for a new run that was given objects.
    """
    settings, judges = with_judges(settings, judge, **options)
    after = Source.find(new, settings.results_dir)
    before = Source.base_for(after.results.meta, base, settings.results_dir, beside=after)
    allowed: Rescoring = "paid" if rescore else "free"
    comparison = compare_sources(before, after, settings, allowed, examples, evaluator, judges)
    return explained(comparison, before, after)


def compare_sources(
    before: Source,
    after: Source,
    settings: Settings,
    allowed: Rescoring,
    examples: int,
    evaluator: Evaluator | None = None,
    judges: Sequence[Model] = (),
) -> Comparison:
    """The figures, without the words that `explained` adds."""
    pairing = pair_with(before, after.results, after.suite)
    notes = []
    if (unlike := pairing.unlike()) and not reuse_scores(unlike, before, after):
        try:
            notes = block_on(_rescore(unlike, before, after, evaluator, judges, settings, allowed))
        except InputError as error:
            notes = [f"The base's answers cannot be scored with the new evaluator: {error}"]
    if after.results.meta.stopped_early:
        notes.append(
            "A gate stopped the new run because of its results, so trust its verdict first."
        )
    comparison = compare_results(
        before.results,
        after.results,
        pairing,
        settings.tolerance,
        incomplete=too_little(before.results, after.results, pairing, settings.min_coverage),
        examples=examples,
    )
    return replace(comparison, notes=[*notes, *comparison.notes])


async def _rescore(
    pairs: Sequence[Pair],
    base: Source,
    new: Source,
    evaluator: Evaluator | None,
    judges: Sequence[Model],
    settings: Settings,
    allowed: Rescoring,
) -> list[str]:
    if (suite := new.suite()) is None:
        raise InputError("the new run is only a baseline file, which holds no cases.")
    meta = new.results.meta
    # Building any other evaluator may load a model, or import a user's code.
    if allowed == "rules" and not all(map(_is_rule, meta.evaluator_info.methods)):
        raise InputError("a page runs no model and no code. 'evalkeel compare' does.")
    models = ModelPool(settings, recorded_judges(meta, judges, settings), budget_of(settings))
    scoring = recorded_scoring(meta, models, evaluator)
    try:
        return await rescore_base(pairs, base, suite, scoring, allowed)
    finally:
        await scoring.aclose()
        await models.aclose()


def _is_rule(method: str) -> bool:
    return method in EVALUATORS.names() and getattr(EVALUATORS[method], "instant", False)


def explained(comparison: C, base: CaseRows, new: CaseRows, notes: Sequence[str] = ()) -> C:
    """With the text of the cases that it names, and its summary in words."""
    named = comparison.broken_cases + comparison.fixed_cases
    before = {rows[0].id: rows for rows in base.rows_of({case.base.id for case in named})}
    after = {rows[0].id: rows for rows in new.rows_of({case.new.id for case in named})}

    def filled(case: CaseChange) -> CaseChange:
        # Of several repeats, show those that differ most in the direction of the change.
        fell = case.new.score < case.base.score
        old = _typical(before.get(case.base.id), best=fell)
        now = _typical(after.get(case.new.id), best=not fell)
        case = replace(case, base=_with_text(case.base, old), new=_with_text(case.new, now))
        row = now or old
        return replace(case, prompt=row.prompt, reference=row.reference) if row else case

    comparison = replace(
        comparison,
        broken_cases=list(map(filled, comparison.broken_cases)),
        fixed_cases=list(map(filled, comparison.fixed_cases)),
        notes=[*notes, *comparison.notes],
    )
    return replace(comparison, summary=explain(comparison))


def _typical(rows: list[Row] | None, *, best: bool) -> Row | None:
    scored = [row for row in rows or () if row.score is not None]
    return (max if best else min)(scored, key=lambda row: row.score or 0.0, default=None)


def _with_text(answer: Answer, row: Row | None) -> Answer:
    if row is None:
        return answer
    calls = (f"{call.name}({call.arguments})" for call in row.tool_calls)
    text = "\n".join(filter(None, (row.prediction, *calls)))
    return replace(answer, prediction=text, extracted=row.extracted)
