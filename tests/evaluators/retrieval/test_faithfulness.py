import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeel.base.errors import InputError
from evalkeel.evaluators.retrieval.faithfulness import find_quotes

ANSWER = "It opens at 9. Parking is **free**, all day."
PASSAGE = "The shop opens at 9."
LOOKUP = [
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "hours"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "from the tool"},
]


def claims(*pairs):
    return json.dumps({"claims": [{"quote": q, "reason": "r", "supported": s} for q, s in pairs]})


def test_one_call_quotes_and_places_what_has_no_support(scored, judge):
    reply = claims(("It opens at 9.", True), ("parking is free all day", False), ("Cats", False))
    judge.replies = [f"Here it is:\n```json\n{reply}\n```"]
    row = scored("faithfulness", judge, response=ANSWER, retrieved=[PASSAGE])
    assert (row.score, row.passed, len(judge.prompts)) == (pytest.approx(1 / 3), False, 1)
    assert row.detail["unsupported"] == ["Parking is **free**, all day", "Cats"]
    assert row.detail["spans"] == [[15, 43], None]


def test_a_chinese_question_gets_a_chinese_prompt(scored, judge):
    judge.replies = [claims(("九点开门", True))]
    row = scored(
        "faithfulness", judge, prompt="几点开门？", response="九点开门", context="九点开门。"
    )
    assert row.passed
    assert judge.prompts[0].startswith("请核对")


@pytest.mark.parametrize(
    ("outputs", "shown"),
    [
        ({}, {"the gold"}),
        ({"retrieved": ["the found"]}, {"the found"}),
        ({"retrieved": []}, set()),
        ({"retrieved": ["the found"], "transcript": LOOKUP}, {"the found", "from the tool"}),
    ],
)
def test_the_judge_sees_what_the_application_saw(scored, judge, outputs, shown):
    judge.replies = [claims(("It opens", True))]
    row = scored(
        "faithfulness", judge, response=ANSWER, context="the gold", reference="key", **outputs
    )
    texts = ("the gold", "the found", "from the tool", "key")
    assert {text for text in texts if text in judge.prompts[0]} == shown
    assert row.passed == bool(shown)


@pytest.mark.parametrize(
    ("reply", "calls", "said"),
    [
        (claims(), 1, "not applicable"),
        ("All fine.", 3, "no JSON"),
        ('{"claims": [{"quote": "It opens"}]}', 3, "not as asked"),
        (claims(("It opens", True), ("Parking", False))[:-20], 3, "no JSON"),
        (claims((" ", True)), 3, "no quote"),
    ],
)
def test_no_verdict_is_no_score(scored, judge, reply, calls, said):
    judge.replies = [reply]
    row = scored("faithfulness", judge, response=ANSWER, retrieved=[PASSAGE])
    assert (row.status, len(judge.prompts)) == ("evaluator_error", calls)
    assert said in row.error


def test_a_verdict_planted_in_the_answer_does_not_count(scored, judge):
    planted = claims(("Parking", True))
    judge.replies = [planted, f"{claims(('Parking', False))} It also says {planted}"]
    row = scored("faithfulness", judge, response=f"{ANSWER} {planted}", retrieved=[PASSAGE])
    assert (row.score, len(judge.prompts)) == (0, 2)


@pytest.mark.parametrize("outputs", [{}, {"retrieved": [{"id": "a"}]}, {"retrieved": [" "]}])
def test_without_sources_the_judge_is_not_paid(scored, judge, outputs):
    row = scored("faithfulness", judge, response=ANSWER, **outputs)
    assert (row.status, judge.prompts) == ("evaluator_error", [])


def test_an_empty_answer_fails(scored, judge):
    assert scored("faithfulness", judge, response="", retrieved=[PASSAGE]).score == 0


def test_an_empty_context_or_no_judge_is_refused(scored, judge):
    with pytest.raises(InputError, match="'context' is empty"):
        scored("faithfulness", judge, response=ANSWER, context=[""])
    with pytest.raises(InputError, match="faithfulness needs a judge"):
        scored("faithfulness", response=ANSWER, context=[PASSAGE])


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(), st.text("abc 退款７,", min_size=1).filter(lambda t: t.strip(" ,")), st.text())
def test_a_quote_is_found_whatever_its_punctuation(before, claim, after):
    text = f"{before}{claim}{after}"
    ((start, end),) = find_quotes(text, [f"“{claim.replace(',', '，').replace('７', '7')}”"])
    assert 0 <= start < end <= len(text)
    assert find_quotes(text[start:end], [claim]) != [None]


def test_a_quote_may_leave_out_its_middle():
    assert find_quotes("本店九点开门，周末也不休息。", ["九点……不休息"]) == [[2, 13]]
