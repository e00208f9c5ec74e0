import random
from datetime import date, datetime, timedelta

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.rules.date import Date

LATER = "What is the date 10 days after February 24, 2024?"


def verdict(reply, reference="2024-03-05", prompt=LATER, **options):
    return Date(**options).verdict(EvalSample(prompt=prompt, reference=reference), reply)


@pytest.mark.parametrize(
    "reply",
    [
        "2024/3/5",
        "2024.03.05",
        "20240305",
        "03/05/2024",
        "05.03.2024",
        "2024-03-05T10:00:00Z",
        "Tuesday, March 5th, 2024",
        "It is Mar. 5, 2024.",
        "the fifth of March, 2024",
        "5-Mar-2024",
        "２０２４年３月５日",
        "2024 年 3 月 5 号，星期二",
        "二〇二四年三月五日",
        "10 days after February 24, 2024 is **March 5, 2024**.",
        "March 5, 2024 is 10 days after February 24, 2024.",
        "Five days on is February 29, 2024. Five more gives March 5, 2024.",
        "It is March 5, 2024, not March 6, 2024.",
        "The answer is March 6, 2024. Wait, it is a leap year, so it should be March 5, 2024.",
        "答案：2024年3月5日（2024年是闰年，有2月29日）",
        r"\boxed{\text{March 5, 2024}}",
    ],
)
def test_ways_of_giving_a_date(reply):
    assert verdict(reply).score == 1
    assert verdict(reply, "2024-03-06").score == 0


@pytest.mark.parametrize(
    "reply",
    [
        "May 3, 2024",
        "March 5, 2023",
        "March 15, 2024",
        "March 2024",
        "Sometime before March 5, 2024.",
        "It is not March 5, 2024.",
        "March 5, 2024 or March 6, 2024",
        "4 or 5 March 2024",
        "2024年3月5日或6日",
    ],
)
def test_other_dates_vaguer_ones_and_hedges_fail(reply):
    assert verdict(reply).score == 0


def test_background_dates_are_passed_over():
    reply = "The bridge opened on 27 May 1937. Work had begun on 5 January 1933."
    assert verdict(reply, "1937-05-27", "When was the bridge opened?").score == 1
    reply = "他出生于1881年9月25日，逝世于1936年10月19日。"
    assert verdict(reply, "1881-09-25", "他是哪天出生的？").score == 1
    assert verdict(reply, "1936-10-19", "他是哪天逝世的？").score == 1


@pytest.mark.parametrize(
    "reference",
    ["2024年3月", "2024-03", "3月5日", "March 5", 2024, date(2024, 3, 5), datetime(2024, 3, 5)],
)
def test_only_the_parts_that_the_reference_has_are_compared(reference):
    assert verdict("5 March 2024", reference).score == 1


def test_a_missing_year_is_the_question_s():
    assert Date().score("March 5", "2024-03-05", prompt=LATER) == 1
    assert Date().score("March 5", "2024-03-05", prompt="When is it?") == 0


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("When did the probe land?", "It launched on May 1, 2021 and landed on May 9, 2021."),
        ("Delivery date?", "The order of May 1, 2021 will be delivered on May 9, 2021."),
        ("会议在哪天？", "原定2021年5月1日，现改为2021年5月9日。"),
        ("后天是几月几号？", "明天是2021年5月8日，后天是2021年5月9日。"),
    ],
)
def test_the_question_says_which_date_is_meant(prompt, reply):
    assert Date().score(reply, "2021-05-09", prompt=prompt) == 1


def test_day_first():
    assert verdict("05/03/2024", day_first=True).score == 1
    assert verdict("05/03/2024").score == 0
    assert verdict("25/03/2024", "2024-03-25").score == 1


@pytest.mark.parametrize("reply", ["You may ask again.", "2023-02-30", ""])
def test_no_date_is_flagged(reply):
    assert verdict(reply).flags == ("no_answer",)


@pytest.mark.parametrize("reference", [None, "soon", "2023-02-30", "Apollo 1969", 45356])
def test_a_reference_that_is_no_date_is_refused(reference):
    with pytest.raises(InputError, match="Write one date"):
        Date().check(EvalSample(reference=reference))


def test_any_date_is_read_back():
    rng = random.Random(3)
    forms = ["%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%m/%d/%Y", "%Y年%m月%d日"]
    for _ in range(500):
        day = date(1900, 1, 1) + timedelta(rng.randrange(60000))
        reply = f"It was {day.strftime(rng.choice(forms))}."
        assert verdict(reply, day.strftime(rng.choice(forms)), "").score == 1, reply
        assert verdict(reply, day + timedelta(1), "").score == 0, reply


def test_a_fact_is_not_displaced_by_the_background_after_it():
    reply = "Sure. It opened on 3 May 1932. The town had been founded on 9 June 1801."
    assert Date().score(reply, "1932-05-03", prompt="When did the bridge open?") == 1
