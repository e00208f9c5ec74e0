from pathlib import Path

import pytest

from tests.support.files import read_rows, write_jsonl
from tests.support.server import error_reply

DIRECTIONS = {"north": [0, 2], "northeast": [3, 4], "south": [0, -1], "nowhere": [0, 0]}


def embeddings(call):
    texts = call.body["input"]
    data = [{"index": n, "embedding": DIRECTIONS.get(t, [1, 0])} for n, t in enumerate(texts)]
    return {"data": data[::-1], "usage": {"prompt_tokens": len(texts)}}


@pytest.fixture
def score(cli, server):
    server.reply = embeddings
    Path("evalkeel.yaml").write_text(
        f"models:\n  vectors: {{model: 'openai:e1', base_url: '{server.url}'}}\n"
    )

    def run(responses, reference="north", **config):
        config = {"method": "embedding", "model": "vectors"} | config
        shared = {"reference": reference, "evaluator_config": config}
        cases = [{"prompt": f"q{n}", "response": r} | shared for n, r in enumerate(responses)]
        return cli("score", write_jsonl("answers.jsonl", cases), "--json")

    return run


@pytest.fixture
def rows(score):
    def run(*args, **options):
        return sorted(read_rows(score(*args, **options).json["run_id"]), key=lambda r: r["prompt"])

    return run


def test_answers_share_one_request_and_one_reference(rows, server):
    scored = rows(["north", "northeast", "east", "south"])
    assert [(row["score"], row["passed"]) for row in scored] == [
        (1, True),
        (0.8, True),
        (0, False),
        (0, False),
    ]
    assert scored[3]["detail"]["cosine"] == -1
    [call] = server.calls
    assert (call.path, call.body["model"], len(call.body["input"])) == ("/v1/embeddings", "e1", 5)
    assert sum((row.get("judge_usage") or {}).get("input_tokens", 0) for row in scored) == 5


def test_an_estimate_counts_the_endpoint(score, cli, server):
    score(["north"])
    model = ["--model", "openai:m", "--base-url", server.url]
    assert cli("run", "answers.jsonl", *model, "--dry-run", "--json").json["judge_calls"] == 1


def test_the_nearest_reference_counts(rows):
    [row] = rows(["south"], ["north", "south"])
    assert (row["score"], row["detail"]["reference"]) == (1, "south")


def test_a_long_answer_is_sent_whole_in_parts(rows, server):
    answer = "".join(f"这是第{n}句话。" for n in range(40))
    rows([answer], chunk_tokens=30)
    parts = [text for call in server.calls for text in call.body["input"] if text != "north"]
    assert len(parts) > 5 and "".join(parts) == answer


def test_a_passing_failure_is_retried(rows, server):
    server.reply = lambda call: error_reply(503) if len(server.calls) == 1 else embeddings(call)
    assert rows(["north"])[0]["score"] == 1


def test_a_bad_text_or_vector_costs_only_its_own_row(rows, server):
    server.reply = lambda c: error_reply(400) if "banned" in c.body["input"] else embeddings(c)
    scored = rows(["north", "banned", "nowhere", ""])
    assert [row["score"] for row in scored] == [1, None, None, 0]


def test_a_rejected_key_stops_the_run(score, server):
    server.reply = lambda call: error_reply(401, "bad key")
    outcome = score(["north"])
    assert outcome.status == 3 and "bad key" in outcome.err


def test_a_bare_spec_goes_where_the_environment_says(rows, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-test")
    assert rows(["north"], model="openai:e2")[0]["score"] == 1
    assert server.calls[0].headers["Authorization"] == "Bearer sk-for-the-test"


def test_a_suite_cannot_choose_the_address(score, server):
    assert score(["north"], base_url=server.url).status == 2
    assert score(["north"], model=f"http:{server.url}").status == 2
    assert not server.calls


@pytest.mark.parametrize("reference", [None, " ", {"a": "north"}])
def test_a_reference_is_needed(score, reference):
    outcome = score(["north"], reference)
    assert outcome.status == 2 and "reference" in outcome.err
