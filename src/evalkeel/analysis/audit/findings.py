"""All that an audit finds in one suite."""

from collections.abc import Collection

import msgspec

from evalkeel.analysis.audit.duplicates import Duplicate, find_duplicates
from evalkeel.analysis.audit.outcomes import Histories
from evalkeel.analysis.audit.power import Power, power_of
from evalkeel.analysis.audit.references import SuspectReference, suspect_references
from evalkeel.analysis.audit.stability import Flaky, NeverPasses, dips, flaky_cases, never_passing
from evalkeel.core.score import UNNAMED


class Audit(msgspec.Struct, kw_only=True):
    suite: str
    cases: int
    runs: list[str]
    """Oldest first."""
    models: list[str]
    tolerance: float
    flaky: list[Flaky] = []
    never_pass: list[NeverPasses] = []
    duplicates: list[Duplicate] = []
    suspect_references: list[SuspectReference] = []
    """Likeliest first. Most are sound: they are hard questions, with a tempting wrong answer."""
    power: list[Power] = []
    notes: list[str] = []


def fill_in(
    audit: Audit, histories: Histories, variables: Collection[str], only: str | None
) -> None:
    """Add the findings of each metric, or `only` of one."""
    names, dipped = list(histories.by_metric), set[int]()
    for name in [only] if only else names:
        own, metric = histories.by_metric.get(name, []), None if names == [UNNAMED] else name
        dipped |= (skipped := dips(own))
        audit.flaky += flaky_cases(own, metric, skipped)
        audit.never_pass += never_passing(own, metric)
        audit.suspect_references += suspect_references(own, metric)
        audit.power += power_of(own, metric, len(names), skipped, audit.tolerance)
    audit.flaky.sort(key=lambda each: -each.flips)
    audit.suspect_references.sort(key=lambda each: -each.suspicion)
    audit.duplicates = find_duplicates(list(histories.cases.values()), variables)
    if dipped:
        audit.notes.append(
            "These runs fell as a whole, so their failures make no case flaky: "
            f"{', '.join(audit.runs[place] for place in sorted(dipped))}."
        )
    if outdated := histories.outdated:
        audit.notes.append(
            f"{outdated.total():,} results in {len(outdated):,} of the runs are left out, since "
            "the case or its evaluator has changed."
        )
