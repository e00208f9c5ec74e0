from pathlib import Path

import pytest

from tests.support.files import read_rows, write_jsonl

GOLD = "Refunds reach your card within five days."
CASE = {"prompt": "When is my refund?", "reference": "five", "context": GOLD}
APP = """
def answer(prompt):
    with open("asked", "a") as log:
        print(prompt, file=log)
    return {"answer": "five", "retrieved": [{"id": "refunds"}]}
"""


@pytest.fixture
def run(cli):
    Path("gold_app.py").write_text(APP)

    def command(cases, *flags):
        suite = write_jsonl("suite.jsonl", cases)
        return cli("run", suite, "--model", "python:gold_app:answer", "--run-id", "r", *flags)

    return command


@pytest.mark.parametrize("fields", [{"relevant": ["refunds"]}, {"evaluator": "retrieval"}])
def test_it_is_refused_before_any_call(run, fields):
    outcome = run([CASE | fields])
    assert outcome.status == 2
    assert "retrieves for itself" in outcome.err
    assert 'template: "{{ prompt }}"' in outcome.err
    assert not Path("asked").exists()


def test_an_api_with_a_path_for_passages_is_not_called(cli, server):
    Path("evalkeel.yaml").write_text(
        f"models: {{bot: {{model: 'http:bot', url: '{server.url}', answer_path: a, "
        "paths: {retrieved: r}}}"
    )
    outcome = cli("run", write_jsonl("suite.jsonl", [CASE]), "--model", "bot")
    assert "retrieves for itself" in outcome.err
    assert not server.calls


def test_otherwise_the_first_answer_stops_the_run(run):
    outcome = run([CASE | {"id": n} for n in range(20)], "--concurrency", 1)
    assert outcome.status != 0
    assert "retrieves for itself" in outcome.out + outcome.err
    assert Path("asked").read_text().count(GOLD) == 1
    assert {row["score"] for row in read_rows("r")} == {None}


def test_a_template_keeps_it_back_and_cannot_read_the_evaluators_fields(run):
    Path("prompt.txt").write_text("{{ prompt }} {{ metadata }}")
    outputs = {"response": "old", "retrieved": ["old"], "state": {"old": 1}}
    outputs["transcript"] = [{"role": "assistant", "content": "old"}]
    case = CASE | outputs | {"relevant": ["refunds"], "evaluator": "retrieval", "shop": "north"}
    assert run([case], "--prompt", "prompt.txt", "--min-accuracy", 1).status == 0
    assert Path("asked").read_text() == "When is my refund? {'shop': 'north'}\n"


def test_a_bare_model_is_still_given_its_context(cli, server):
    suite = write_jsonl("suite.jsonl", [CASE | {"relevant": ["refunds"]}])
    assert cli("run", suite, "--model", "openai:m", "--base-url", server.url).status == 0
    assert GOLD in server.calls[0].body["messages"][0]["content"]
