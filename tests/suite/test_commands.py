import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.files import write_jsonl
from tests.support.needs import ROOT

FAULTY = [
    {"id": "a", "prompt": "p", "refrence": "r"},
    {"id": "b", "prompt": "p", "reference": "r", "evaluator": "exactt"},
    {"id": "c", "prompt": "p", "expected_pattern": "("},
]


def test_validate_counts_the_cases_and_writes_nothing(cli):
    Path("qa.csv").write_text("问题,答案,类别,难度\n一加一？,2,算术,简单\n", "utf-8")
    found = cli("validate", "qa.csv", "--json").json
    assert found["valid"]
    assert (found["categories"], found["evaluators"]) == ({"算术": {"easy": 1}}, {"numeric": 1})
    assert "qa is valid: 1 case," in cli("validate", "qa.csv").out
    assert not Path("eval_results").exists()


@pytest.mark.parametrize("command", ["validate", "run"])
def test_faults_of_rows_and_of_evaluators_come_together(cli, server, command):
    model = ["--model", "openai:m", "--base-url", server.url] if command == "run" else []
    outcome = cli(command, write_jsonl("s.jsonl", FAULTY), *model)
    assert (outcome.status, server.calls) == (2, [])
    assert [f"s.jsonl, line {n}" in outcome.err for n in (1, 2, 3)] == [True] * 3


def test_faults_as_json(cli):
    found = cli("validate", write_jsonl("s.jsonl", FAULTY), "--json").json
    assert (found["valid"], len(found["faults"])) == (False, 3)


def test_validate_tries_the_template_on_every_case(cli):
    write_jsonl("s.jsonl", [{"city": "Lima", "reference": 1}, {"town": "Ica", "reference": 1}])
    Path("ask.txt").write_text("Where is {{ city }}?")
    outcome = cli("validate", "s.jsonl", "--prompt", "ask.txt")
    assert (outcome.status, "line 1" in outcome.err, "line 2" in outcome.err) == (2, False, True)


def validator(cli, *words):
    schema = json.loads(cli("schema", *words).out)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_suite_schema_takes_what_people_write(cli):
    suites = validator(cli)
    suites.validate(json.loads((ROOT / "examples/core-abilities-v2.json").read_text("utf-8")))
    suites.validate([{"id": 1, "问题": "?", "choices": {"A": 1}, "evaluator": "choice", "own": 0}])
    assert not suites.is_valid([{"prompt": "p", "difficulty": "tough"}])
    assert not suites.is_valid({"name": "no cases"})


def test_the_settings_schema_takes_one_value_for_a_list(cli):
    settings = validator(cli, "settings")
    settings.validate({"model": "openai:m", "tag": ["a"], "concurrency": 4})
    assert not settings.is_valid({"concurency": 4})
