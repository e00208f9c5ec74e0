import json
import random

import pytest

from evalkeel import EvalSample, InputError
from tests.suite.reading import faults, load

ASK = {"role": "user", "content": "天气？"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "weather", "description": "", "parameters": SCHEMA}


@pytest.mark.parametrize(
    ("written", "field", "value"),
    [
        ({"id": 7}, "id", "7"),
        ({"id": "001"}, "id", "001"),
        ({"expected_output": 0}, "reference", 0),
        ({"expectedOutput": False}, "reference", False),
        ({"answer": "said", "ground_truth": "true"}, "reference", "true"),
        ({"reference": '["a"]'}, "reference", '["a"]'),
        ({"category": None}, "category", "general"),
        ({"category": " qa "}, "category", "qa"),
        ({"难度": "困难"}, "difficulty", "hard"),
        ({"tags": "a，b; c"}, "tags", ("a", "b", "c")),
        ({"choices": [1, 2]}, "choices", ("1", "2")),
        ({"choices": {"b": "y", "A": "x"}}, "choices", ("x", "y")),
        ({"choices": "A. x\nB. y"}, "choices", ("x", "y")),
        ({"A": "x", "B": "y", "C": ""}, "choices", ("x", "y")),
        ({"a": 1, "b": 2}, "metadata", {"a": 1, "b": 2}),
        ({"context": "one"}, "context", ("one",)),
        ({"context": []}, "context", ()),
        ({"evaluator": "f1"}, "evaluator_config", {"method": "f1"}),
        (
            {"evaluator_config": ["f1"]},
            "evaluator_config",
            {"method": "all", "evaluators": ["f1"]},
        ),
        ({"tools": [{"type": "function", "function": TOOL}]}, "tools", (TOOL,)),
        ({"tools": [{"name": "weather", "input_schema": SCHEMA}]}, "tools", (TOOL,)),
        ({"tools": [TOOL]}, "tools", (TOOL,)),
    ],
)
def test_spellings_and_shapes(written, field, value):
    assert getattr(load([{"prompt": "p", **written}])[0], field) == value


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"promt": "p"}, "Did you mean 'prompt'?"),
        ({"prompt": "p", "expected_ouput": 1}, "Did you mean 'expected_output'?"),
        ({"prompt": "p", "tgas": []}, "Did you mean 'tags'?"),
        ({"prompt": "p", "reference": 1, "expected_output": 2}, "the same field"),
        ({"prompt": "p", "difficulty": "hrad"}, "Did you mean 'hard'?"),
        ({"prompt": " "}, "'prompt' is empty"),
        ({"reference": "r"}, "no 'prompt'"),
        ({"prompt": ["p"]}, "must be text"),
        ({"prompt": "p", "messages": [ASK]}, "both"),
        ({"messages": [{"role": "usr", "content": "x"}]}, "Did you mean 'user'?"),
        ({"messages": [{"role": "system", "content": "x"}]}, "none is from the user"),
        ({"messages": [{"role": "user", "content": [{"type": "file"}]}]}, "must be text"),
        ({"prompt": "p", "tools": [{"parameters": {}}]}, "'name'"),
        ({"prompt": "p", "choices": {"A": "x", "C": "y"}}, "A, B, C"),
        ({"prompt": "p", "A": "x", "B": "", "C": "z"}, "option B is empty"),
        ({"prompt": "p", "metadata": {"k": json.loads("[" * 70 + "]" * 70)}}, "64 levels"),
        (["p"], "a case is an object"),
        ({"name": "n", "cases": []}, "goes in a .json file"),
    ],
)
def test_a_fault_names_its_line_and_remedy(row, message):
    (fault,) = faults([{"prompt": "fine"}, row])
    assert fault.startswith("s.jsonl, line 2: ")
    assert message in fault


def test_all_faults_are_listed_and_a_shared_one_once():
    text = '{"prompt": 1,}\n\n' + '{"promt": "p"}\n' * 20 + '{"prompt": "cut'
    places = [fault.partition(":")[0] for fault in faults(text)]
    assert places == ["s.jsonl, line 1", "s.jsonl, line 3 and 19 more cases", "s.jsonl, line 23"]


def test_unknown_keys_become_metadata_and_are_named_once():
    own = {"references": ["a"], "content": "c", "subcategory": "s", "response_time": 1}
    rows = [{"prompt": f"{n}", "reference": "a", "label": True, **own} for n in range(3)]
    suite = load(rows)
    assert suite[2].metadata == {"label": True, **own}
    (note,) = suite.notes
    assert [note.count(f"'{key}'") for key in (*own, "label")] == [1, 1, 1, 1, 0]
    assert "--strict refuses" in faults(rows, strict=True)[0]


def test_a_mapped_column_wins():
    rows = [{"Input": "p", "prompt": "draft", "Target": "r", "llm": "m"}]
    (case,) = load(rows, columns={"prompt": "input", "expected_output": "Target", "model": "llm"})
    assert (case.prompt, case.reference) == ("p", "r")
    assert case.metadata == {"prompt": "draft", "model": "m"}
    assert "Did you mean" in faults(rows, columns={"prompt": "Inpt"})[0]
    assert "FIELD=COLUMN" in faults(rows, columns={"Input": "prompt"})[0]


def test_a_duplicate_id_names_both_lines():
    (fault,) = faults([{"id": 1, "prompt": "a"}, {"prompt": "b"}, {"id": "1", "prompt": "c"}])
    assert "line 3: duplicate id '1': line 1" in fault


def test_derived_ids_survive_an_insertion_and_a_new_evaluator():
    before = load([{"prompt": "a"}, {"prompt": "b"}])
    after = load([{"prompt": "new"}, {"prompt": "a"}, {"prompt": "b", "evaluator": "f1"}])
    assert [case.id for case in after][1:] == [case.id for case in before]


def test_identical_rows_with_no_id_are_kept_and_noted():
    suite = load([{"prompt": "a"}] * 3)
    first = suite[0].id
    assert [case.id for case in suite] == [first, f"{first}-2", f"{first}-3"]
    assert "repeat" in suite.notes[0]


def test_cases_for_a_template_are_told_apart_in_any_order():
    rows = [{"city": city, "reference": "yes"} for city in ("北京", "Lima")]
    ids = [case.id for case in load(rows)]
    assert [case.id for case in load(rows[::-1])] == ids[::-1]


@pytest.mark.parametrize("ids", [[{"id": 1}, {"id": 2}], [{}, {}]])
def test_answers_of_several_models_share_ids(ids):
    rows = [
        {**own, "prompt": f"p{n}", "response": model, "model": model}
        for n, own in enumerate(ids)
        for model in ("old", "new")
    ]
    old, new = load(rows).by_model().values()
    assert [case.response for case in new] == ["new", "new"]
    assert [case.id for case in old] == [case.id for case in new]
    assert (new.filters, new.by_model()) == ({}, {})
    assert new.where(1).startswith("s.jsonl, line 4 ")


def test_one_model_cannot_answer_an_id_twice():
    rows = [{"id": "a", "prompt": "p", "response": "", "model": model} for model in "xyy"]
    assert "line 3: duplicate id 'a': line 2" in faults(rows)[0]


@pytest.mark.parametrize("text", ["no", "001", "1.10", "12:30", "2024-01-31", "1e3", "0x1F"])
def test_yaml_retypes_no_id_or_reference(text):
    config = "{method: refusal, should_refuse: no, pass_mark: 0.50}"
    row = f"- {{id: {text}, prompt: p, reference: [{text}], evaluator: {config}}}"
    (case,) = load(row, "s.yaml")
    assert (case.id, case.reference) == (text, [text])
    assert case.evaluator_config == {"method": "refusal", "should_refuse": False, "pass_mark": 0.5}


def test_suite_wide_defaults():
    suite = load(
        """
        name: geo
        version: 1.10
        evaluator: short_answer
        system: 简短回答。
        template: "{{ country }}的首都是？"
        examples: [{country: 法国, answer: 巴黎}]
        defaults: {category: 地理, difficulty: 简单, tags: [zh], tools: [{name: f}]}
        cases:
          - {country: 中国, reference: 北京, tags: [asia]}
          - {country: 秘鲁, reference: 利马, category: other}
        """,
        "s.yaml",
        strict=True,
    )
    first, second = suite
    assert (suite.name, suite.version) == ("geo", "1.10")
    assert suite.evaluator_config == {"method": "short_answer"}
    assert (first.category, first.difficulty, first.tags) == ("地理", "easy", ("zh", "asia"))
    assert (second.category, second.tools[0]["name"]) == ("other", "f")
    said = [message["content"] for message in suite.prompt.render(first)]
    assert said == ["简短回答。", "法国的首都是？", "巴黎", "中国的首都是？"]


def test_faults_of_the_suite_and_of_its_cases_come_together():
    first, second = faults('{"verison": "1", "cases": [{"prompt": "p"}, {}]}', "s.json")
    assert "Did you mean 'version'?" in first
    assert second.startswith("s.json, case 2:")


def test_any_row_gives_a_case_or_a_fault():
    rng = random.Random(0)
    keys = [
        *EvalSample.__struct_fields__,
        "question",
        "answer",
        "options",
        "answer_index",
        "A",
        "B",
    ]
    keys += ["instruction_id_list", "kwargs", "role", "content", "name", "function", "metadata.x"]

    def value(depth):
        if depth and rng.random() < 0.5:
            items = {rng.choice(keys): value(depth - 1) for _ in range(rng.randrange(4))}
            return rng.choice([items, list(items.values()), json.dumps(items)])
        return rng.choice([None, True, 0, -1.5, "", "user", "好", "[", "['a', 'b']", "#### 1"])

    outcomes = set()
    for _ in range(1500):
        row = {"prompt": "p"} | {key: value(3) for key in rng.sample(keys, 3)}
        try:
            outcomes.add(type(load([row])[0]))
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {EvalSample, InputError}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.json", '{"tags": ["a"],\n"cases": [{"prompt":\n"a"},\n{"promt": "a"}]}'),
        ("s.json", '[\n{"prompt": "a"},\n\n{"prompt": "a", "prompt": "b"}]'),
        ("s.yaml", "tags: [a]\ncases:\n- prompt: a\n- promt: a\n"),
        ("s.yaml", "- prompt: a\n  tags:\n  - b\n- promt: a\n"),
    ],
)
def test_a_fault_in_json_or_yaml_is_placed_by_its_line(name, content):
    (fault,) = faults(content, name)
    assert fault.startswith(f"{name}, line 4:")


def test_lettered_choices_untidy_tags_and_a_structured_answer_are_read():
    first, second = load(
        [
            {"prompt": "a", "choices": ["A. red", "B. blue"], "response": {"城市": 1}},
            {"prompt": "b", "tags": ["x", " x", "y"]},
        ]
    )
    assert (first.choices, first.response) == (("red", "blue"), '{"城市":1}')
    assert second.tags == ("x", "y")


def test_answers_to_unknown_questions_are_different_cases():
    one, other = load([{"id": name, "reference": "A", "response": "A"} for name in "ab"])
    assert one.content_hash() != other.content_hash()
