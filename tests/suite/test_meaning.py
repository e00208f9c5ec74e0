"""Columns and keys whose meaning depends on the row, or on the rest of their column."""

import json

import pytest

from evalkeel import EvalPipeline, EvalSample, score
from evalkeel.suite.prompt import Prompt
from tests.suite.reading import faults, load
from tests.suite.test_tables import as_csv, saved, workbook

STORY = "Mei had nine pears and ate two."
ASK = {"role": "user", "content": "Where is my parcel?"}


def sent(case):
    return [(turn["role"], turn["content"]) for turn in Prompt().render(case)]


@pytest.mark.parametrize(
    ("row", "prompt"),
    [
        ({"Question": "How many?", "Body": STORY}, f"{STORY}\n\nHow many?"),
        ({"问题": "几个？", "材料": STORY}, f"{STORY}\n\n几个？"),
        ({"question": "How many?", "passage": None}, "How many?"),
        ({"prompt": f"{STORY} How many?", "passage": STORY}, f"{STORY} How many?"),
        ({"input": "2", "instruction": "Add 2 to it."}, "Add 2 to it.\n\n2"),
        ({"instruction": "Say hello.", "input": ""}, "Say hello."),
        ({"problem": "1+1"}, "1+1"),
        ({"prompt": "p", "document": "manual.pdf", "metadata.passage": STORY}, "p"),
    ],
)
def test_every_part_of_the_question_is_sent(row, prompt):
    assert sent(load([row])[0]) == [("user", prompt)]


@pytest.mark.parametrize("column", ["image", "Image_2", "audio", "text", "history", "question"])
def test_what_cannot_or_may_not_be_sent_is_refused_until_the_user_decides(column):
    rows = [{"prompt": "How many?", column: STORY}]
    assert f"--map metadata.{column}={column}" in faults(rows)[0]
    assert load(rows, columns={f"metadata.{column}": column})[0].metadata == {column: STORY}


@pytest.mark.parametrize("column", ["passage", "system", "image", "input", "target"])
def test_a_column_that_a_template_reads_is_left_to_it(column):
    rows = [{"prompt": "How many?", column: STORY}]
    prompt = Prompt(template="{{ prompt }} / {{ " + column + " }}")
    for dataset in (rows, load(rows, variables=[column]).path):
        (case,) = EvalPipeline(dataset, "openai:any", prompt=prompt).suite
        assert prompt.render(case) == [{"role": "user", "content": f"How many? / {STORY}"}]


def test_a_case_has_its_own_system_text():
    (case,) = load([{"prompt": "Hi", "system": "Use French."}], strict=True)
    assert Prompt(system="Be brief.").render(case)[0]["content"] == "Be brief.\n\nUse French."
    assert case.content_hash() != EvalSample(prompt="Hi").content_hash()
    (named,) = load([{"prompt": "Hi", "system": "bot-v2", "response": "Hello"}])
    assert named.content_hash() == EvalSample(prompt="Hi").content_hash()


@pytest.mark.parametrize(
    ("row", "reference"),
    [
        ({"target": "x"}, "x"),
        ({"ideal": ["x", "y"]}, ["x", "y"]),
        ({"label": "positive", "answer": None}, "positive"),
        ({"label": "B", "choices": ["x", "y"], "response": "B"}, "B"),
        ({"label": True, "target": "x", "response": "x"}, "x"),
        ({"target": "French", "reference": "oui"}, "oui"),
        ({"label": "yes", "response": "x"}, None),
        ({"label": 1}, None),
        ({"target": "x", "ideal": "y"}, None),
    ],
)
def test_other_names_of_the_key_count_where_they_leave_no_doubt(row, reference):
    assert load([{"prompt": "p", **row}])[0].reference == reference


def keys(values, name="answer", question="Which?", choices=("w", "x", "y", "z"), **options):
    rows = [
        {"id": at, "question": question, "choices": choices, name: key}
        for at, key in enumerate(values)
    ]
    return [case.reference for case in load(rows, **options)]


def test_a_list_of_letters_selects_them_all():
    assert keys([["A", "C"], ["B"]], "label") == ["AC", ["B"]]
    assert keys([["A", "C"]], "reference", "下列哪些正确？") == ["AC"]
    assert keys([["A", "C"]], "reference") == [["A", "C"]]


def test_numbers_are_positions_only_where_the_column_shows_it():
    assert keys([0, 2]) == ["A", "C"]
    assert keys(["4", "2"]) == ["D", "B"]
    assert keys([8, 2], choices=["2", "4", "8"]) == [8, 2]
    assert keys([1, 2], evaluators=[{"count_from": 1}]) == [1, 2]
    for choices in (["w", "x", "y"], ["1", "2", "4"]):
        rows = [{"question": "q", "choices": choices, "answer": key} for key in (1, 2)]
        assert "count_from" in faults(rows)[0]


def column(cells, separator=";", question="q"):
    rows = (f'{at}{separator}{question}{separator}"{cell}"' for at, cell in enumerate(cells))
    return "\n".join([separator.join(["id", "prompt", "reference"]), *rows])


@pytest.mark.parametrize(
    ("separator", "cells", "read"),
    [
        (";", ["0,125"], ["0.125"]),
        (";", ["1,250", "3,5 kg", "1.250", "7"], ["1.250", "3.5 kg", "1250", "7"]),
        (",", ["1.234,5", "2,500"], ["1234.5", "2.500"]),
        (";", ["1,250", "3.5"], ["1,250", "3.5"]),
        (",", ["1,250", "Lima, Peru"], ["1,250", "Lima, Peru"]),
    ],
)
def test_the_column_decides_what_a_comma_is(separator, cells, read):
    assert [case.reference for case in load(column(cells, separator), "s.csv")] == read


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,250"], "decimal"),
        (["1,250", "0,25", "0.5"], "decimal"),
        (["03/05/1937"], "day_first"),
        (["03/05/1937", "27/05/1937", "05/27/1937"], "day_first"),
        (["45322", "2024-02-01"], "2024-01-31"),
    ],
)
def test_a_key_that_the_column_does_not_decide_is_refused(cells, message):
    (fault,) = faults(column(cells), "s.csv")
    assert "row 2" in fault
    assert message in fault
    assert load(column(cells), "s.csv", evaluators=["exact"])[0].reference == cells[0]


def test_a_date_serial_is_told_from_a_number_by_the_question():
    assert "2024-01-31" in faults(column(["45322"], question="What date was it?"), "s.csv")[0]
    assert "2024-01-31" in faults(column(["45322", "13662", "20000"]), "s.csv")[0]
    assert load(column(["45322", "13662", "20000"], question="How many?"), "s.csv")
    assert load(column(["45322", "12", "2024-02-01"]), "s.csv")[0].reference == "45322"


@pytest.mark.parametrize(
    ("other", "right"), [("27/05/1937", "3 May 1937"), ("05/27/1937", "5 March 1937")]
)
def test_the_column_decides_whether_the_day_comes_first(other, right):
    rows = [["03/05/1937", right], ["03/05/1937", "03/05/1937"], [other, "27 May 1937"]]
    table = as_csv(
        ["id", "prompt", "answer", "response"], *([n, "q", *r] for n, r in enumerate(rows))
    )
    assert score(load(table, "s.csv"))[0]["accuracy"] == 1


@pytest.mark.parametrize("cell", ["icontains:hello", "is-json", "similar(0.8):hi"])
def test_promptfoo_checks_are_no_references(cell):
    assert "promptfoo" in faults(f"question,__expected\nq,{cell}", "s.csv")[0]
    assert load("question,__expected\nq,Paris", "s.csv")[0].reference == "Paris"


@pytest.mark.parametrize(
    "reply",
    [
        {"id": "c", "choices": [{"message": {"content": "Sent"}, "finish_reason": "stop"}]},
        {"id": "m", "content": [{"type": "text", "text": "Sent"}], "stop_reason": "end_turn"},
        {"choices": [{"message": {"content": "Sent"}}]},
        {"role": "assistant", "content": "Sent"},
        {
            "object": "response",
            "output": [
                {"type": "reasoning"},
                {"role": "assistant", "content": [{"type": "output_text", "text": "Sent"}]},
            ],
        },
        {
            "candidates": [
                {"content": {"parts": [{"text": "Hm", "thought": True}, {"text": "Sent"}]}}
            ]
        },
        {"status_code": 200, "body": {"object": "chat.completion", "choices": [{"text": "Sent"}]}},
    ],
)
@pytest.mark.parametrize("write", [dict, json.dumps])
def test_an_api_log_gives_the_conversation_and_the_answer(reply, write):
    (case,) = load([{"request": write({"messages": [ASK]}), "response": write(reply)}])
    assert (case.messages, case.response) == ((ASK,), "Sent")


def test_a_logged_tool_call_is_scored_and_a_structured_answer_is_no_log():
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"n": 1}'}}
    chat = {"choices": [{"message": {"content": None, "tool_calls": [call]}}]}
    block = {"type": "tool_use", "id": "1", "name": "f", "input": {"n": 1}}
    message = {"id": "m", "content": [block], "stop_reason": "tool_use"}
    case = {
        "prompt": "p",
        "tools": [{"name": "f", "parameters": {"properties": {"n": {}}}}],
        "reference": {"name": "f", "arguments": {"n": 1}},
    }
    own = {"status_code": 404, "body": "gone"}
    rows = [case | {"response": chat}, case | {"response": message}]
    assert score([*rows, {"prompt": "p", "reference": own, "response": own}])[0]["accuracy"] == 1


def test_map_reaches_nested_keys():
    rows = [{"question": {"text": "q"}, "golds": [{"v": "a"}, {"v": "b"}]}]
    (case,) = load(rows, columns={"prompt": "question.text", "reference": "golds[-1].v"})
    assert (case.prompt, case.reference) == ("q", "b")
    assert "there is no 'question.txt'" in faults(rows, columns={"prompt": "question.txt"})[0]


def test_a_sheet_is_chosen_by_name_or_position():
    book = workbook(["prompt"], ["first"])
    for row in (["prompt"], ["second"]):
        (book["二"] if "二" in book else book.create_sheet("二")).append(row)
    for sheet in ("二", 2):
        assert load(saved(book), "s.xlsx", sheet=sheet)[0].prompt == "second"
    assert EvalPipeline("s.xlsx", "openai:any", sheet="二").suite[0].prompt == "second"
    assert "'Sheet', '二'" in faults(saved(book), "s.xlsx", sheet="三")[0]
