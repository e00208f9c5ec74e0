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
