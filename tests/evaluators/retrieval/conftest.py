from pathlib import Path

import pytest

from evalkeel import RunRecord, score


@pytest.fixture
def scored():
    """The row that `score` writes for one recorded answer."""

    def row_of(evaluator, judge=(), **fields):
        (report,) = score([{"prompt": "Why?"} | fields], evaluator, judge=judge)
        (row,) = RunRecord(Path("eval_results", report["run_id"])).rows()
        return row

    return row_of


@pytest.fixture
def judge():
    """Gives its `replies` in turn, the last one again and again, and keeps its `prompts`."""

    class Judge:
        def __init__(self):
            self.replies, self.prompts = [], []

        def __call__(self, prompt):
            self.prompts.append(prompt)
            return self.replies[min(len(self.prompts), len(self.replies)) - 1]

    return Judge()
