"""With no judge, a few short sentences are guessed at, and more are refused."""

import json
from pathlib import Path

import pytest

SHORT = "Gift cards cannot be refunded."
LONG = "Gift cards cannot be refunded at any of the shops, but they can be given to a friend."


def suite(size, *sentences):
    references = [*sentences, *["Oslo"] * (size - len(sentences))]
    rows = ({"prompt": f"Q{n}?", "reference": r, "response": r} for n, r in enumerate(references))
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "cases.jsonl"


def test_a_few_are_scored_and_always_unsure(cli):
    result = cli("score", suite(20, *[SHORT] * 5), "--run-id", "few", "--json")
    assert (result.json["accuracy"], result.json["unsure"]) == (1, 5)
    assert result.err.count("the reference is a sentence in 5 of the cases") == 1
    assert cli("validate", "cases.jsonl").status == 0


@pytest.mark.parametrize("cases", [(20, *[SHORT] * 6), (19, SHORT), (40, LONG)])
def test_many_or_long_ones_are_refused(cli, cases):
    result = cli("score", suite(*cases))
    assert result.status == 2
    assert "--judge" in result.err


def test_a_filtered_part_may_hold_any_share(cli):
    assert cli("score", suite(20, SHORT), "--limit", "1", "--run-id", "part").status == 0
    assert cli("rescore", "part").status == 0
