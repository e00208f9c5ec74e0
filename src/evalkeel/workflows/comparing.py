"""Did a run get worse than another, why, and where."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from evalkeel.analysis.compare.comparison import (
    EXAMPLES,
    Answer,
    CaseChange,
    Comparison,
    compare_results,
)
from evalkeel.analysis.compare.error_rates import ErrorRise, lost_categories
from evalkeel.analysis.compare.pairing import Pair
from evalkeel.analysis.compare.sufficiency import too_little
from evalkeel.analysis.results import RunResults
from evalkeel.base.errors import InputError
from evalkeel.base.loop import block_on
from evalkeel.evaluators.base import Evaluator
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.evaluators.scoring import Scoring
from evalkeel.record.directory import RunRecord, RunReference
from evalkeel.record.row import Row
from evalkeel.report.comparison.explanation import explain
from evalkeel.report.text import one_line
from evalkeel.runners.pool import Model, ModelPool
from evalkeel.settings.project import Settings
from evalkeel.workflows.aligning import Rescoring, pair_with, rescore_base, reuse_scores
from evalkeel.workflows.resuming import recorded_judges, recorded_metrics
from evalkeel.workflows.running import budget_of, with_judges
from evalkeel.workflows.sources import CaseRows, Source

C = TypeVar("C", bound=Comparison)

_ERROR_WIDTH = 200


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
    scoring = Scoring(models, recorded_metrics(meta, evaluator, settings.overridden.get("metrics")))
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

    rises, incomplete = _with_errors(comparison.error_rises, new), comparison.incomplete
    if rises and (error := rises[0].error) and error not in (incomplete or ""):
        incomplete = f"{incomplete} The commonest error: {error}"
    comparison = replace(
        comparison,
        error_rises=rises,
        incomplete=incomplete,
        broken_cases=list(map(filled, comparison.broken_cases)),
        fixed_cases=list(map(filled, comparison.fixed_cases)),
        notes=[*notes, *comparison.notes],
    )
    return replace(comparison, summary=explain(comparison))


def why_a_category_is_lost(record: RunRecord, min_coverage: float) -> str | None:
    """For a run on its own: a category that is under the floor by more than stray errors."""
    results = RunResults.of(record.meta, record.rows(), None)
    if not (lost := lost_categories(results.cases, record.meta.repeats, min_coverage)):
        return None
    [worst] = _with_errors(lost[:1], Source(results, record))
    return (
        f"{worst.errors} of the {worst.rows} rows of the category '{one_line(worst.category)}' "
        f"were not scored, and the floor of coverage is {min_coverage:.0%}. "
        f"The commonest error: {worst.error}"
    )


def _with_errors(rises: Sequence[ErrorRise], run: CaseRows) -> list[ErrorRise]:
    """Each with the commonest error of the cases that it names."""
    ids = {case_id for rise in rises for case_id in rise.cases}
    errors = {rows[0].id: [row.error for row in rows if row.error] for rows in run.rows_of(ids)}

    def commonest(rise: ErrorRise) -> str | None:
        counts = Counter(error for case_id in rise.cases for error in errors.get(case_id, ()))
        return one_line(counts.most_common(1)[0][0], _ERROR_WIDTH) if counts else None

    return [replace(rise, error=commonest(rise)) for rise in rises]


def _typical(rows: list[Row] | None, *, best: bool) -> Row | None:
    scored = [row for row in rows or () if row.score is not None]
    return (max if best else min)(scored, key=lambda row: row.score or 0.0, default=None)


def _with_text(answer: Answer, row: Row | None) -> Answer:
    if row is None:
        return answer
    calls = (f"{call.name}({call.arguments})" for call in row.tool_calls)
    text = "\n".join(filter(None, (row.prediction, *calls)))
    return replace(answer, prediction=text, extracted=row.extracted)
