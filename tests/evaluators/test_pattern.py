import pytest

from evalkeel.base.errors import InputError
from evalkeel.evaluators.rules.pattern import Regex
from tests.support.files import read_rows, write_jsonl


def test_the_pattern_comes_from_the_case_the_option_or_the_reference():
    assert Regex(pattern="x").score("def f():", "y", expected_pattern=r"def\s+\w+") == 1
    assert Regex(pattern=r"\p{Han}{2}").score("在北京", "y") == 1
    assert Regex().score("room 12", [r"^\d", r"\d$"]) == 1
    assert Regex().score("room", r"\d") == 0


def test_case_and_whole_answers_are_options():
    assert Regex().score("OK", "ok") == 0
    assert Regex(case_sensitive=False).score("OK", "ok") == 1
    assert Regex(full_match=True).score("ok then", "ok") == 0
    assert Regex(full_match=True).score("ok\n", "ok") == 1


@pytest.mark.parametrize(("answer", "score"), [("总计：12", 1), ("总计：13", 0), ("12", 0)])
def test_a_group_named_answer_must_equal_the_reference(answer, score):
    assert Regex(pattern=r"总计：(?P<answer>\d+)").score(answer, 12) == score


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (None, "no pattern"),
        ("(a", "not a regular expression"),
        ("(" * 3000 + ")" * 3000, "not a regular expression"),
        ("((a{1000}){1000}){1000}", "too large"),
        ("(?P<answer>a)", "reference"),
    ],
    ids=range(5),
)
def test_an_unusable_pattern_is_refused(pattern, message):
    with pytest.raises(InputError, match=message):
        Regex(pattern=pattern).score("a", None)


def test_runaway_patterns_give_errors_and_the_run_goes_on(cli):
    stuck = [
        {"prompt": f"{n}", "expected_pattern": f"^(a|aa)+{n}?$", "response": "a" * 70 + "!"}
        for n in range(9)
    ]
    fine = {"prompt": "q", "expected_pattern": "a+", "response": "baa"}
    write_jsonl("rows.jsonl", [*stuck, fine])
    assert cli("score", "rows.jsonl", "--evaluator", "regex", "--run-id", "r").status == 3
    *failed, scored = read_rows("r")
    assert all(row["status"] == "evaluator_error" and "timed out" in row["error"] for row in failed)
    assert (scored["score"], scored["extracted"]) == (1, "aa")
