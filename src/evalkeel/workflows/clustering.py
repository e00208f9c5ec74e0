"""Find the kinds of prompt that fail, in one run or the same kinds across several."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from evalkeel.analysis.clusters.topics import CaseFailures, Clusters, find_clusters
from evalkeel.base.errors import InputError
from evalkeel.record.directory import RunRecord, RunReference
from evalkeel.settings.project import Settings
from evalkeel.workflows.metrics import check_metric


def clusters(
    runs: RunReference | Sequence[RunReference],
    *,
    count: int | None = None,
    seed: int = 0,
    metric: str | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Clusters:
    """Group the runs' prompts, and count each group's failures: those of `metric`, if it is given.

    `count` is the number of clusters; by default it grows with the suite, up to 20.
    """
    if (count is not None and count < 1) or not 0 <= seed < 2**32:
        raise InputError("ask for at least one cluster, with a seed from 0 to 4294967295.")
    folder = (settings or Settings.load()).override(**options).results_dir
    named = runs if isinstance(runs, list | tuple) else [runs]
    found = (RunRecord.find(run, folder) for run in named)  # type: ignore[arg-type]
    records = {record.run_id: record for record in found}
    for record in records.values():
        record.check_digest()
        check_metric(metric, record.meta)
    if not (cases := _cases(list(records.values()), metric)):
        raise InputError("these runs have no rows yet.")
    return replace(find_clusters(cases, list(records), count, seed), metric=metric)


def _cases(records: Sequence[RunRecord], metric: str | None) -> list[CaseFailures]:
    """The cases of all the runs, matched by their prompts. Those without `metric` are left out."""
    cases: dict[tuple[str, int], CaseFailures] = {}
    runs = len(records)
    for index, record in enumerate(records):
        seen: Counter[str] = Counter()
        texts = _texts_without_a_prompt(record)
        for case_id, together in groupby(record.rows(), attrgetter("id")):
            rows = list(together)
            scores = (row.metric_scores().get(metric) if metric else row for row in rows)
            if not (verdicts := [score.passed for score in scores if score]):
                continue
            seen[text := rows[0].prompt or texts.get(case_id, "")] += 1
            if (case := cases.get(key := (text, seen[text]))) is None:
                case = cases[key] = CaseFailures(case_id, text, [None] * runs, [0] * runs)
            passes = [passed for passed in verdicts if passed is not None]
            case.failed[index] = passes.count(False) / len(passes) if passes else None
            case.errors[index] = len(verdicts) - len(passes)
    return list(cases.values())


def _texts_without_a_prompt(record: RunRecord) -> dict[str, str]:
    """The text of each case that has only the fields which a template reads."""
    if not (variables := record.meta.prompt_info.variables):
        return {}
    return {
        case.id: " ".join(str(case.metadata[name]) for name in variables if name in case.metadata)
        for case in record.suite()
        if not case.question
    }
