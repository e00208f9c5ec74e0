"""A series of runs, made by scoring recorded answers."""

from datetime import UTC, datetime, timedelta

from evalkeel import score
from evalkeel.evaluators.registry import EVALUATORS
from tests.support.files import write_jsonl


class Series:
    """Runs twelve hours apart. Each category has `size` cases, named like `math-0`."""

    def __init__(self, categories=("math", "prose"), size=40, start=None, model="m", **options):
        self.ids = [f"{category}-{n}" for category in categories for n in range(size)]
        self.next_time = start or datetime.now(UTC) - timedelta(days=20)
        self.model, self.options = model, options

    def add(self, failing=(), *, times=1, evaluator="exact", edited=(), run_id=None, **facts):
        """The last run's report. `facts`, such as `latency_s`, are given to every row."""
        rows = [
            {
                "id": id_,
                "category": id_.rpartition("-")[0],
                "prompt": f"{id_}{' again' * (id_ in edited)}",
                "reference": "yes",
                "response": "no" if id_ in failing else "yes",
                **facts,
            }
            for id_ in self.ids
        ]
        path = write_jsonl("suite.jsonl", rows)
        for _ in range(times):
            at, self.next_time = self.next_time, self.next_time + timedelta(hours=12)
            [report] = score(path, evaluator, name=self.model, at=at, run_id=run_id, **self.options)
        return report


def first(count, category="math"):
    return [f"{category}-{n}" for n in range(count)]


def raise_revisions(monkeypatch, methods=("exact", "numeric", "contains", "choice")):
    """As a release does that changes these rules' verdicts."""
    for method in methods:
        monkeypatch.setattr(EVALUATORS[method], "revision", EVALUATORS[method].revision + 1)
