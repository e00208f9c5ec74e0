"""Replies that hold the reference without giving it, and sentences that come down to a figure."""

import pytest

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.evaluators.auto import pick_method
from evalkeel.evaluators.registry import EVALUATORS

SURE_PASS, GUESSED_PASS, GUESSED_FAIL, SURE_FAIL = (1, False), (1, True), (0, True), (0, False)


def outcome(reference, reply, prompt="What is the result?", method=None):
    case = EvalSample(prompt=prompt, reference=reference)
    verdict = EVALUATORS[method or pick_method(case, {})]().verdict(case, reply)
    return verdict.score, Flag.UNSURE in verdict.flags


@pytest.mark.parametrize(
    ("reference", "reply", "expected"),
    [
        ("3", "The answer is π - 3", SURE_FAIL),
        ("1", r"It is $\sqrt{2} - 1$.", SURE_FAIL),
        ("5", "At least 5", GUESSED_PASS),
        ("5", "5 or more", GUESSED_PASS),
        ("7", "至少7个", GUESSED_PASS),
        ("7", "7个以上", GUESSED_PASS),
        ("-546", "Income was $(546).", SURE_PASS),
        ("546", "Income was $(546).", GUESSED_FAIL),
        ("546", "$(546)$", SURE_PASS),
        ("12", "The answer is 12. For the troops it is 15.", SURE_PASS),
        ("15", "The answer is 12. Oops, it is 15.", SURE_PASS),
        ("5", "It is 5 g/cm³.", SURE_PASS),
        ("0.8 kW/m²", "The flux is 800 W/m².", SURE_PASS),
        ("0.8 W", "The flux is 0.8 W/m².", SURE_FAIL),
        ("$5", "She earns 5 dollars/hr.", SURE_PASS),
        ("4.27 kg", "4.28 kg", GUESSED_PASS),
        ("$4.27", "$4.28", GUESSED_FAIL),
        ("0.00312", "0.0031", GUESSED_PASS),
        ("0.6204", "0.62", GUESSED_FAIL),
        ("0.00312", "0.003", SURE_FAIL),
        ("copper", "Copper conducts well. 所以选 silver", GUESSED_FAIL),
        ("copper", "Copper conducts well, so I choose silver.", GUESSED_FAIL),
        ("copper", "Copper conducts well, so I choose it.", SURE_PASS),
        ("铜", "铜导电很好，所以选银。", GUESSED_FAIL),
        ("铜", "铜导电很好，所以选铜。", SURE_PASS),
    ],
)
def test_a_reply_is_read_as_it_is_meant(reference, reply, expected):
    assert outcome(reference, reply) == expected


def test_a_bound_answers_a_question_that_asks_for_one():
    assert outcome("7", "至少7个", "至少要几个？") == SURE_PASS


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("The sale brought in $4.5 million.", 1),
        ("The sale brought in $5.4 million.", 0),
        ("The sale did not bring in $4.5 million.", 0),
    ],
)
def test_a_sentence_with_one_figure_is_mostly_that_figure(reply, score):
    key, prompt = "The shop took home $4.5 million in cash.", "How much did the shop get?"
    assert outcome(key, reply, prompt, "short_answer") == (score, True)


@pytest.mark.parametrize(
    ("key", "reply"),
    [
        ("Sales rose by 5% over the year.", "Sales fell by 5%."),
        ("Refunds are given within 30 days.", "Refunds are given after 30 days."),
        ("The depot in Leeds holds 40 vans.", "The depot in York holds 40 vans."),
        ("购买后7天内可以申请退货", "购买后7天内不可以申请退货"),
    ],
)
def test_the_figure_does_not_pass_another_claim(key, reply):
    assert outcome(key, reply, "How much? 多少？", "short_answer")[0] == 0


@pytest.mark.parametrize(
    ("reply", "score"),
    [("Yes, Leeds is being shut.", 1), ("No, Leeds stays.", 0), ("Yes, York is being shut.", 0)],
)
def test_a_sentence_that_opens_with_yes_is_mostly_that_verdict(reply, score):
    key, prompt = "Yes, they are winding down Leeds.", "Is the firm closing a depot?"
    assert outcome(key, reply, prompt, "short_answer") == (score, True)


@pytest.mark.parametrize(
    ("fields", "options", "method"),
    [
        (
            {"prompt": "Each chapter has 99 pages. How many do two have?", "reference": 198.0},
            {},
            "numeric",
        ),
        ({"prompt": "Which chapter is it in?", "reference": "1.10"}, {}, "short_answer"),
        ({"prompt": "Where?", "relevant": ("faq",)}, {}, "retrieval"),
        ({"prompt": "Where?", "reference": "Oslo"}, {"measure": "mrr"}, "retrieval"),
    ],
)
def test_auto_picks(fields, options, method):
    assert pick_method(EvalSample(**fields), options) == method
