import json

from tests.suite.reading import faults, load


def test_gsm8k_keeps_the_final_number():
    rows = [
        {"question": "Twice 600?", "answer": "600*2=<<600*2=1200>>1200\n#### 1,200"},
        {"question": "A heading?", "answer": "#### Notes"},
    ]
    assert [case.reference for case in load(rows, strict=True)] == ["1200", "#### Notes"]


def test_mgsm_loses_no_row_to_a_header():
    suite = load('三个苹果, 吃了一个?\t2\nShe said "ten hundred"?\t1,000\n', "s.tsv")
    assert [(case.prompt, case.reference) for case in suite] == [
        ("三个苹果, 吃了一个?", "2"),
        ('She said "ten hundred"?', "1000"),
    ]


def test_humaneval_calls_its_check():
    test = "def check(f):\n    assert f() == 1"
    row = {"task_id": "T/0", "prompt": "def one():\n", "entry_point": "one", "test": test}
    (case,) = load([row | {"canonical_solution": "    return 1\n"}], strict=True)
    assert (case.id, case.reference) == ("T/0", "    return 1\n")
    assert case.evaluator_config == {
        "method": "unit_test",
        "test_function": "one",
        "tests": f"{test}\n\ncheck(one)\n",
        "starter": "def one():\n",
    }


def test_ifeval_drops_null_arguments():
    kinds = ["punctuation:no_comma", "keywords:existence"]
    arguments = [{"keywords": None}, {"keywords": ["tea"]}]
    row = {"key": 12, "prompt": "p", "instruction_id_list": kinds, "kwargs": arguments}
    (case,) = load([row], strict=True)
    assert case.id == "12"
    assert case.evaluator_config == {
        "method": "constraints",
        "instructions": [{"id": kinds[0]}, {"id": kinds[1], "keywords": ["tea"]}],
    }
    assert "one object for each" in faults([row | {"kwargs": []}])[0]


def test_mmlu_keys_become_letters():
    pro = {"question_id": 5, "question": "q", "options": ["x", "y", "N/A"], "answer_index": 1}
    plain = {"question": "q", "subject": "law", "choices": ["x", "y"], "answer": 0}
    first, second = load([pro, plain], strict=True)
    assert (first.id, first.choices, first.reference) == ("5", ("x", "y"), "B")
    assert (second.category, second.reference) == ("law", "A")
    assert "no option 2" in faults([plain | {"answer": 2}])[0]


def test_gaokao_tells_sub_questions_from_several_answers():
    rows = [
        {"year": "2020", "category": "（甲卷）", "question": "题", "answer": answer}
        | {"analysis": "略", "index": index, "score": 4}
        for index, answer in enumerate((["B", "C"], ["AC"]))
    ]
    suite = load(json.dumps({"keywords": "2020-2021_Physics_MCQs", "example": rows}), "s.json")
    assert [(case.id, case.category, case.reference) for case in suite] == [
        ("0", "Physics", "B,C"),
        ("1", "Physics", "AC"),
    ]


def test_cmmlu_takes_its_examples_from_dev():
    header = ",Question,A,B,C,D,Answer\n"
    assert not load(header + "0,一加一,1,2,3,4,B\n", "dev/sums.csv").prompt.examples
    suite = load(header + "0,二加二,1,2,3,4,D\n", "test/sums.csv", strict=True)
    options = "\nA. 1\nB. 2\nC. 3\nD. 4"
    said = [message["content"] for message in suite.prompt.render(suite[0])]
    assert said == [f"一加一{options}", "B", f"二加二{options}"]
    assert (suite[0].id, suite[0].reference) == ("0", "D")


def test_bbh_lists_its_cases_as_examples():
    document = {"canary": "keep out", "examples": [{"input": "not True is", "target": "False"}]}
    (case,) = load(json.dumps(document), "s.json", strict=True)
    assert (case.prompt, case.reference) == ("not True is", "False")


def test_mbpp_shows_its_tests_and_runs_them_after_their_setup():
    row = {"task_id": 2, "code": "def one(): return 1", "test_list": ["assert one() == x"]}
    full = row | {"text": "Return one.", "test_setup_code": "x = 1", "challenge_test_list": []}
    sanitized = row | {"prompt": "Return one.", "test_imports": ["x = 1"]}
    for written in (full, sanitized):
        (case,) = load([written], strict=True)
        assert case.prompt.startswith("Return one.")
        assert case.prompt.endswith("assert one() == x")
        assert case.evaluator_config["tests"].replace("\n\n", "\n") == "x = 1\nassert one() == x"


def test_arc_is_read_nested_or_flat_with_numbered_options():
    options = [{"text": "2", "label": "1"}, {"text": "1", "label": "2"}]
    nested = {"question": {"stem": "q", "choices": options}, "answerKey": "2"}
    flat = {"question": "q", "choices": {"text": ["2", "1"], "label": ["A", "B"]}, "answerKey": "B"}
    for case in load([nested, flat], strict=True):
        assert (case.prompt, case.choices, case.reference) == ("q", ("2", "1"), "B")


def test_c_eval_has_lettered_columns():
    (case,) = load("id,question,A,B,C,D,answer,explanation\n0,一加一____,1,2,3,4,B,略\n", "s.csv")
    assert (case.id, case.choices, case.reference) == ("0", ("1", "2", "3", "4"), "B")


def test_openai_evals_may_ask_and_give_examples_in_system_messages():
    def said(*turns):
        (case,) = load([{"input": turns, "ideal": "4"}])
        return [(turn["role"], turn["content"]) for turn in case.messages]

    system = {"role": "system", "content": "s"}
    assert said(system) == [("user", "s")]
    shown = [system | {"name": name} for name in ("example_user", "example_assistant")]
    roles = [role for role, _ in said(system, *shown, {"role": "user", "content": "2+2"})]
    assert roles == ["system", "user", "assistant", "user"]
