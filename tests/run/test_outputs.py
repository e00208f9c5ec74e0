"""`retrieved`, `transcript` and `state`, from each of the places that can give them."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from evalkeel import Completion, EvalSuite
from evalkeel.core.message import Passage
from evalkeel.runners.errors import ModelError
from evalkeel.runners.returned import as_completion
from tests.support.files import read_rows, write_jsonl
from tests.support.wire import sse, streamed

CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"n":1}'}}
TURNS = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": '{"ok":true}'},
    {"role": "assistant", "content": "已退款"},
]
OUTPUTS = {
    "retrieved": [{"text": "退款须知", "id": "a", "score": 0.5}, {"text": "it's plain"}],
    "transcript": TURNS,
    "state": {"refunded": True},
}
CASE = {"id": "q", "prompt": "退款", "reference": "已退款"}


@dataclass
class Document:
    page_content: str
    metadata: dict = field(default_factory=dict)


def stored(run_id="r"):
    (row,) = read_rows(run_id)
    return {name: row.get(name) for name in OUTPUTS}, row["prediction"]


def write_csv(row, spell):
    with Path("suite.csv").open("w", encoding="utf-8", newline="") as file:
        cells = [value if isinstance(value, str) else spell(value) for value in row.values()]
        csv.writer(file).writerows([list(row), cells])
    return "suite.csv"


@pytest.mark.parametrize(
    "given",
    [
        {"id": "a", "text": "t", "score": "0.5"},
        (Document("t", {"source": "a"}), 0.5),
        Document("t", {"id": "a", "source": "file.pdf", "score": 0.5}),
        {"node": {"id_": "a", "text": "t"}, "score": 0.5},
        {"_id": "a", "_score": 0.5, "_source": {"content": "t"}},
        Passage("t", "a", 0.5),
    ],
)
def test_passages_come_to_one_shape(given):
    for answer in ({"answer": "x", "retrieved": [given]}, Completion("x", retrieved=(given,))):
        assert as_completion(answer).retrieved == (Passage("t", "a", 0.5),)


@pytest.mark.parametrize(
    "given",
    [
        TURNS,
        [
            {
                "type": "ai",
                "content": None,
                "tool_calls": [{"id": "c", "name": "find", "args": {"n": 1}}],
            },
            {"type": "tool", "tool_call_id": "c", "content": {"ok": True}, "status": "success"},
            {"type": "ai", "content": "已退款", "tool_calls": [], "response_metadata": {}},
        ],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "find", "input": {"n": 1}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": '{"ok":true}'}],
            },
            TURNS[2],
        ],
        [
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "id": "f", "call_id": "c", **CALL["function"]},
            {"type": "function_call_output", "call_id": "c", "output": '{"ok":true}'},
            TURNS[2],
        ],
    ],
)
def test_transcripts_come_to_one_shape_and_end_in_the_answer(given):
    answer = as_completion({"transcript": given})
    assert (list(answer.transcript), answer.text) == (TURNS, "已退款")


@pytest.mark.parametrize(
    ("outputs", "said"),
    [
        ({"retrieved": {"id": "a"}}, "must be a list"),
        ({"retrieved": ["a", {"title": "b"}]}, "passage 2: it needs an 'id' or a 'text'"),
        ({"retrieved": [None]}, "passage 1"),
        ({"retrieved": [{"id": "a", "score": "high"}]}, "'score' must be a number"),
        ({"transcript": [{"role": "bot"}]}, "turn 1: its 'role'"),
        ({"transcript": [{"role": "assistant", "tool_calls": [{}]}]}, "needs a 'name'"),
    ],
)
def test_a_bad_output_is_named(cli, outputs, said):
    with pytest.raises(ModelError, match=said):
        as_completion({"answer": "x", **outputs})
    assert said in cli("score", write_jsonl("s.jsonl", [CASE | {"response": "x"} | outputs])).err


def test_an_empty_search_is_told_from_none():
    assert as_completion({"answer": "x", "retrieved": []}).searched
    assert as_completion(Completion("x", retrieved=[])).searched
    assert not as_completion({"answer": "x", "retrieved": None}).searched
    assert not as_completion(Completion("x", transcript=tuple(TURNS))).searched


@pytest.mark.parametrize(
    "write",
    [
        lambda row: write_jsonl("suite.jsonl", [row]),
        lambda row: write_csv(row, json.dumps),
        lambda row: write_csv(row | {"response": ""}, repr),
    ],
)
def test_a_recorded_row_keeps_them_through_a_rescore(cli, write):
    suite = write(CASE | OUTPUTS | {"cost": "0.02", "latency_s": "slow"})
    assert cli("score", suite, "--run-id", "r", "--min-accuracy", 1).status == 0
    assert cli("rescore", "r", "--run-id", "again").status == 0
    assert stored() == stored("again") == (OUTPUTS, "已退款")
    assert (read_rows("r")[0]["cost"], read_rows("r")[0]["latency_s"]) == (0.02, None)


def test_a_sheet_may_list_ids_with_commas(cli):
    suite = write_csv({"问题": "退款", "相关文档": "b，c", "检索结果": "a, b"}, str)
    assert cli("score", suite, "--evaluator", "retrieval", "--run-id", "r").status == 0
    assert read_rows("r")[0]["score"] == 0.5


def test_two_retrievers_in_one_file_get_a_run_each(cli):
    rows = [{"id": "q", "model": name, "relevant": ["a"], "retrieved": [name]} for name in "ab"]
    cli("score", write_jsonl("s.jsonl", rows), "--evaluator", "retrieval", "--run-id", "r")
    assert [read_rows(run)[0]["score"] for run in ("r-1", "r-2")] == [1, 0]


def test_only_relevant_is_in_the_hash():
    rows = [CASE, CASE | OUTPUTS, CASE | {"relevant": ["a"]}, CASE | {"relevant": {"a": 1}}]
    numbered = write_jsonl("s.jsonl", [row | {"id": n} for n, row in enumerate(rows)])
    plain, recorded, listed, graded = (
        c.content_hash(["metadata"]) for c in EvalSuite.from_file(numbered)
    )
    assert plain == recorded != listed == graded


def test_a_templates_own_state_and_transcript_stay_metadata():
    own = {"state": "Ohio", "transcript": "[00:01] Hello", "status": "new", "relevance": 1}
    suite = {"template": "{{ transcript }} {{ prompt }}", "cases": [CASE | own]}
    Path("s.json").write_text(json.dumps(suite))
    (case,) = EvalSuite.from_file("s.json")
    assert (case.metadata, case.state, case.transcript) == (own, None, ())


@pytest.mark.parametrize("stream", [False, True])
def test_paths_of_an_api(cli, server, stream):
    bot = {"model": "http:bot", "url": server.url, "answer_path": "text", "stream": stream}
    bot["paths"] = {name: f"data.{name}" for name in OUTPUTS}
    Path("evalkeel.yaml").write_text(json.dumps({"models": {"bot": bot}}))
    whole = {"text": "已退款", "data": OUTPUTS}
    events = [
        {"data": {"retrieved": OUTPUTS["retrieved"][:1], "state": {}}},
        *({"data": {"transcript": turn}} for turn in TURNS),
        whole,
    ]
    server.reply = streamed(sse(*events)) if stream else lambda call: whole
    cli("run", write_jsonl("s.jsonl", [CASE]), "--model", "bot", "--run-id", "r")
    assert stored() == (OUTPUTS, "已退款")
