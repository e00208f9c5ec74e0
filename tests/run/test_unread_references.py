import json
from pathlib import Path

import pytest

CLEAN = 'clean={"method": "contains", "none": ["secret"]}'
BRIEF = 'brief={"method": "regex", "pattern": "^.{1,9}$"}'


@pytest.mark.parametrize(
    ("reference", "options", "warns"),
    [
        ("2", ["--metric", CLEAN], True),
        ("2", ["--metric", CLEAN, BRIEF], True),
        ("2", ["--metric", CLEAN, "correct=auto"], False),
        ("2", ["--metric", CLEAN, "correct=numeric"], False),
        ("2", ["--metric", CLEAN, "--evaluator", "exact"], False),
        ("2", [], False),
        (None, ["--metric", CLEAN], False),
    ],
)
def test_a_metric_that_displaces_the_check_of_references_is_told_of(cli, reference, options, warns):
    case = {"prompt": "1+1?", "reference": reference, "response": "3"}
    Path("sums.jsonl").write_text(json.dumps(case))
    outcome = cli("score", "sums.jsonl", *options)
    assert (outcome.status, "correct=auto" in outcome.err) == (0, warns)
