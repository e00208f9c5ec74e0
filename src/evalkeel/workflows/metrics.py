"""Look at one named metric of a stored run."""

from evalkeel.base.errors import InputError
from evalkeel.base.validation import suggest
from evalkeel.record.meta import RunMeta


def check_metric(name: str | None, *runs: RunMeta) -> None:
    """Raise `InputError` if a metric is named that none of the runs has."""
    names = {name for meta in runs for name in meta.evaluator_info.metric_names}
    if name is not None and name not in names:
        where = f"run '{runs[0].run_id}'" if len(runs) == 1 else "these runs"
        advice = suggest(name, names) if names else "No metric there has a name."
        raise InputError(f"there is no metric '{name[:80]}' in {where}. {advice}")
