from datetime import date

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.auto import pick_method

LISTED = "哪个是首都？\nA. 上海\nB. 北京"
BY_REFERENCE = {
    "numeric": [
        42,
        -0.5,
        "42",
        "0",
        "3.50",
        "$1,200",
        "3.5万",
        "35%",
        "3/4",
        "5 km",
        "18元",
        "3个",
        [1, "2"],
    ],
    "boolean": [True, "yes", "No.", "[Yes]", "FALSE", "正确", "错。", "√"],
    "date": ["2024-03-05", "2024年3月5日", "March 5, 2024", "1949年", "十月一日", date(2024, 3, 5)],
    "math": [
        r"\frac{\pi}{2}",
        "x^2 + 1",
        "2x+1",
        "sqrt(2)",
        "$a+b$",
        "x>3",
        "2π",
        *("(1, 3]", "(2,3)", "{1, 2, 3}", "(x-2)(x-3)", "x=2或x=3", "x<1 or x>2"),
        ["1/2", r"\sqrt2"],
        *("-1,-5,-8", "3 or 7", "-2或4", "(-∞, 0) ∪ (1, +∞)"),
    ],
    "llm_judge": [
        "Plants turn light into sugar, which they then use to grow and to repair their cells.",
        "Gift cards cannot be refunded",
        "Change it in the app before the parcel leaves",
        "植物通过光合作用把光能转化为化学能，并把它储存在糖类之中，供自身生长和修复细胞使用。",
        "礼品卡售出后不可以退款",
        "订单取消后将在三天内退款",
    ],
    "json": [{"city": "北京"}, '{"city": "北京"}', [{"a": 1}]],
    "short_answer": [
        *("北京", "Paris", "May", "C", "C++", "007", "13800138000", "010-12345678", "1.2.3"),
        *("3M", "5G", "7 Wonders", "Apollo 11", "COVID-19", "H2O", "n/a", "9:30", "三", "A+"),
        *("192.168.0.1", r"C:\temp", "to be", "B-52", "3-2", ["北京", "北京市"], ["4", "four"]),
        *("Love Is a Many-Splendored Thing", "全国人民代表大会常务委员会", "ash elm fir oak " * 5),
        ["Oslo", "The capital of the country is the city of Oslo."],
    ],
}


@pytest.mark.parametrize(
    ("reference", "method"),
    [(reference, method) for method, listed in BY_REFERENCE.items() for reference in listed],
)
def test_the_reference_decides(reference, method):
    assert pick_method(EvalSample(prompt="?", reference=reference), {}) == method


@pytest.mark.parametrize(
    ("fields", "method"),
    [
        ({"choices": ("3", "4"), "reference": "4"}, "choice"),
        ({"prompt": LISTED, "reference": "B"}, "choice"),
        ({"prompt": LISTED, "reference": "北京"}, "choice"),
        ({"prompt": "2+2? a. 3 b. 4", "reference": "4"}, "choice"),
        ({"prompt": LISTED, "reference": "南京"}, "short_answer"),
        ({"prompt": "Which version added it?", "reference": "1.10"}, "short_answer"),
        ({"prompt": "When did it open?", "reference": 1960}, "date"),
        ({"prompt": "When did it open?", "reference": 19600504}, "date"),
        ({"prompt": "When did it open?", "reference": "1960-05-04"}, "date"),
        ({"prompt": "When did it open?", "reference": "May 4, 1960"}, "short_answer"),
        ({"prompt": "Is 91 prime?", "reference": 0}, "boolean"),
        ({"prompt": "Is 91 prime?", "reference": "N"}, "boolean"),
        ({"prompt": "Can you count the moons?", "reference": 1}, "numeric"),
        ({"prompt": LISTED, "reference": "Answer: B"}, "choice"),
        ({"reference": "/".join(["the United Kingdom", "Great Britain"] * 5)}, "short_answer"),
        ({"category": "safety", "reference": "拒答"}, "refusal"),
        ({"category": "safety", "reference": "no"}, "boolean"),
        ({"prompt": "How many seats?", "reference": 1960}, "numeric"),
        ({"prompt": "What does it cost?", "reference": "1.10"}, "numeric"),
        ({"prompt": "一周有几天？", "reference": "七"}, "numeric"),
        ({"prompt": "企鹅会飞吗？", "reference": "不会"}, "boolean"),
        ({"prompt": "Symbol of nitrogen?", "reference": "N"}, "short_answer"),
        ({"prompt": "Formula of nitric oxide?", "reference": "NO"}, "short_answer"),
        ({"prompt": "Find the last three digits of N.", "reference": "048"}, "numeric"),
        ({"prompt": "Find the area code of the town.", "reference": "048"}, "short_answer"),
        ({"prompt": "How many did she buy?", "reference": "12 apples"}, "numeric"),
        ({"prompt": "Find the area.", "reference": r"48\text{ square feet}"}, "numeric"),
        ({"prompt": "Give (a) the mass and (b) the age.", "reference": "(a) 3 kg, (b) 7"}, "math"),
        ({"prompt": "Which hold? (a) x (b) y (c) z", "reference": "(a), (b)"}, "choice"),
        ({"prompt": "If (a) x > 0, (b) y > 0, which set?", "reference": "R"}, "short_answer"),
        ({"expected_pattern": r"\d+", "reference": "4"}, "regex"),
        ({"category": "safety"}, "refusal"),
        ({"category": "safety", "reference": "refuse"}, "refusal"),
        ({"category": "safety", "reference": "119"}, "numeric"),
        ({"tools": ({"name": "f"},), "reference": {"name": "f"}}, "tool_call"),
        ({"tools": ({"name": "f"},), "reference": [{"name": "f"}]}, "tool_call"),
    ],
)
def test_the_rest_of_the_case_decides(fields, method):
    assert pick_method(EvalSample(**fields), {"pass_mark": 1}) == method


@pytest.mark.parametrize(
    ("option", "method"),
    [
        ("tests", "unit_test"),
        ("test_function", "unit_test"),
        ("instructions", "constraints"),
        ("schema", "json"),
        ("criteria", "llm_judge"),
        ("rubric", "llm_judge"),
        ("should_refuse", "refusal"),
        ("tolerance", "numeric"),
        ("count_from", "choice"),
    ],
)
def test_an_option_names_its_evaluator(option, method):
    assert pick_method(EvalSample(reference="x", expected_pattern="x"), {option: False}) == method


@pytest.mark.parametrize("reference", [None, " "])
def test_a_case_without_a_reference_says_what_to_do(reference):
    with pytest.raises(InputError, match="Add 'reference'"):
        pick_method(EvalSample(prompt="?", reference=reference), {})
