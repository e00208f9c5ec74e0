import asyncio
import random
from fractions import Fraction

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.evaluators.rules.numeric import Numeric
from evalkeel.reading.quantities import find_quantities

EGGS = (
    "A farm gets 16 eggs a day, uses 7 and sells the rest at $2 each. "
    "How much does the farm make every day?"
)
PENS = "小明有20支笔，送给同学8支，又买了3支。小明现在有多少支笔？"


def verdict(reply, reference, prompt="", **options):
    return Numeric(**options).verdict(EvalSample(prompt=prompt, reference=reference), reply)


@pytest.mark.parametrize(
    ("reply", "reference"),
    [
        ("The ticket is $25.00.", 25),
        ("收入为 72,000 元", 72000),
        ("收入为７２，０００元", 72000),
        ("Among 400 voters, 15%", "15%"),
        ("That gives (81)!", 81),
        ("总共81只。", 81),
        ("答案是57。", 57),
        (r"Thus \boxed{\frac{2}{5}}", "2/5"),
        (r"$\boxed{-\dfrac{2}{5}}$", -0.4),
        (r"\boxed{1{,}250}", 1250),
        (r"\boxed{\text{12 apples}}", 12),
        (r"\[ \boxed{\$1,\!250} \]", 1250),
        (r"\boxed{x = 7}", 7),
        (r"\boxed{45^\circ}", 45),
        (r"\boxed{12.5\%}", "12.5%"),
        ("4.5万", 45000),
        ("45000", "4.5万"),
        ("约1亿2000万人", 120_000_000),
        ("3千5百万", 35_000_000),
        ("1万5", 15000),
        ("1.2萬億", 1.2e12),
        ("三百二十五", 325),
        ("一共有两千零五个", 2005),
        ("答案是十二", 12),
        ("还剩一个。", 1),
        ("三点一四", 3.14),
        ("四分之三", 0.75),
        ("百分之三十五", "35%"),
        ("百分之35", "35%"),
        ("零下5度", -5),
        ("负三", -3),
        ("It is −8.", -8),
        ("a loss: -$40", -40),
        ("negative 6", -6),
        ("There are twenty-one of them.", 21),
        ("one hundred and five", 105),
        ("two thirds", "2/3"),
        ("$1.5 million", 1_500_000),
        ("$3M", 3_000_000),
        ("about 12k", 12000),
        ("1 000 000", 10**6),
        ("2 1/2 cups", 2.5),
        ("2½", 2.5),
        (".5", 0.5),
        ("6.02e23", "6.02×10^23"),
        (r"$3 \times 10^{8}$ m/s", "300,000 km/s"),
        ("1.6×10⁻¹⁹", "1.6e-19"),
        ("2^10", 1024),
        ("面积 5m²", 5),
        ("5000 m", "5 km"),
        ("5公里", "5 km"),
        ("5", "5 km"),
        ("3千克", 3),
        ("1小时30分钟", "90 minutes"),
        ("2.5 hours (150 minutes)", 150),
        ("3元5角", 3.5),
        ("1200 dollars", "$1,200"),
        ("35%", 35),
        ("0.333", "1/3"),
        ("1/3 ≈ 0.33", "1/3"),
        ("3/4 or 75%", 0.75),
        ("0.3", 0.1 + 0.2),
        ("4", [3, 4]),
        ("12", "12 apples"),
        ("123456789012345678901", "123456789012345678901"),
        ("GPT-4 scored 86.", 86),
        ("The count is 9 [1].", 9),
        ('{"answer": 42, "confidence": 0.9}', 42),
        ("<answer>42</answer> after 3 tries", 42),
    ],
)
def test_ways_of_writing_a_number(reply, reference):
    assert verdict(reply, reference).score == 1


@pytest.mark.parametrize(
    ("reply", "reference"),
    [
        ("47", 7),
        ("6", -6),
        ("-6", 6),
        ("1/2", 1.2),
        ("654321", 654329),
        ("123456789012345678901", "123456789012345678902"),
        ("3.146", 3.14),
        ("0.3", "1/3"),
        ("7 km", "7 m"),
        ("7 kg", "7 km"),
        (r"$7 \text{ m}$", "7 km"),
        ("7元", "$7"),
        ("7万", 7),
        ("0.35%", "35%"),
        ("√2", 2),
        (r"\boxed{2\sqrt{3}}", 2),
        (r"\boxed{\frac{\pi}{2}}", 2),
        ("3π", 3),
        ("The answer is 2x.", 2),
        ("H2O", 2),
        ("The answer is 3 + 4", 4),
        ("1/0", 1),
        ("I can't tell whether it is 18.", 18),
        ("in the 1980s", 1980),
        ("The answer is 18/2", 18),
        ("It is not 18.", 18),
        ("答案不是18。", 18),
        ("It is more than 18.", 18),
        ("这是一个很难的问题，我十分抱歉。", [1, 10]),
        ("No one knows.", 1),
    ],
)
def test_numbers_that_differ(reply, reference):
    assert verdict(reply, reference).score == 0


@pytest.mark.parametrize(
    "reply",
    [
        "16 - 7 = 9 eggs are left. 9 * 2 = 18.\n#### 18",
        "The farm makes **$18** every day, which is $126 over a week.",
        "The farm makes $18 every day. Over 30 days that is $540.",
        "$18\n\nIt sells 9 eggs at $2 each.",
        "$18. Here's how: 16 - 7 = 9 eggs, each worth $2.",
        "It makes $18, because 9 eggs are sold.",
        "Since 9 eggs are left, it makes $18.",
        "So it makes $18 from the 9 eggs that are left.",
        "It makes $18 (9 eggs at $2).",
        "1. Eggs left: 16 - 7 = 9\n2. Income: 9 × 2 = 18\n3. Done.",
        "**Step 1:** 16 - 7 = **9** eggs.\n**Step 2:** 9 × $2 = $18",
        "### Final Answer\n\n**18**",
        "**Answer:** $18 per day, from 9 eggs.",
        "Answer: 16 eggs less 7 leaves 9. Then 9 × 2 = 18 dollars.",
        "Answer:\nFirst, 9 eggs remain.\nSo the farm makes $18.",
        "The answer is 9 × 2 = 18.",
        "The answer is 18, not 32.",
        "It isn't 32, it is 18.",
        "The answer is 32. Wait, I forgot the 7 eggs. The answer is 18.",
        "The answer is 32. Sorry, it should be 18.",
        "\\boxed{32}\nActually, that ignores the eggs in use, so the answer is 18.",
        "The answer is 18. A common wrong answer is 32.",
        "The answer is 18. If it used none, the answer would be 32.",
        "9 × 2 = 18 dollars.\n\nCheck: 18 / 2 = 9, and 9 + 7 = 16.",
        "So it makes $18.\n\nLet me verify this: 18 / 2 = 9 eggs.",
        "Therefore, the farm makes $18 every day.\n\nThat is about $6,570 a year!",
        "It makes $18.\n\nNote: prices rose by 5% in 2023.",
        "The answer is 18.\n\nQuestion: Tom has 3 cats and gets 2.\nThe answer is 5.",
        "18\n\nQ: What is 2 + 3?\nA: 5",
        f"Question: {EGGS}\nAnswer: 18",
        f"{EGGS} It makes eighteen dollars.",
        "Put it in a box, e.g. \\boxed{10}. Income is 9 × 2 = 18.",
        "$$\n9 \\times 2 = 18\n$$\n\nThe farm makes \\(\\$18\\) a day.",
        "It sells 16-7=<<16-7=9>>9 eggs for 9*2=<<9*2=18>>18\nA: 18",
        "It makes $18. Would you like the figure for 365 days?",
        "| Item | Value |\n|---|---|\n| Eggs sold | 9 |\n| Income | $18 |",
    ],
)
def test_english_replies(reply):
    assert verdict(reply, 18, EGGS).score == 1


@pytest.mark.parametrize(
    "reply",
    [
        "20-8=12（支），12+3=15（支）\n答：小明现在有15支笔。",
        "小明现在有15支笔，比原来少5支。",
        "小明现在有**15支**笔。\n\n计算过程：20 - 8 = 12，再加3。",
        "15支。因为送出后还剩12支。",
        "第1步：20-8=12\n第2步：12+3=15",
        "所以，小明现在有15支笔。\n\n验算：15-3+8=20。",
        "答案是12。不对，还买了3支，应该是15。",
        "答案为：１５",
        "最終答案：十五",
        "小明现在有十五支笔。",
        "不是12支，而是15支。",
        "【解析】先减后加得12和15。\n【答案】15",
        "答案：15\n\n问题：小红有4本书，又买了2本，共几本？\n答案：6",
        "由于送出后剩12支，所以现在有15支。",
        "一共15支，其中12支是原有的。",
    ],
)
def test_chinese_replies(reply):
    assert verdict(reply, 15, PENS).score == 1


@pytest.mark.parametrize(
    "reply",
    [
        "17 or 18",
        "The answer is 17 or 18.",
        "The answer is either 17 dollars or 18 dollars.",
        "Maybe 17, maybe 18.",
        "It could be 17. It could be 18.",
        "between 17 and 18",
        "17-18",
        "16, 17, 18",
        "16 17 18",
        "16\n17\n18",
        "**17** or **18**",
        r"\boxed{17} or \boxed{18}",
        "答案是17或18",
        "可能是17，也可能是18。",
        "17到18之间",
        "17、18",
    ],
)
@pytest.mark.parametrize("reference", [17, 18])
def test_a_hedge_never_passes(reply, reference):
    assert verdict(reply, reference).score == 0


@pytest.mark.parametrize(
    ("prompt", "reply", "reference"),
    [
        (
            "A train goes 120 km in 2 hours. What is its speed?",
            "The speed is 60 km/h, or 16.67 m/s.",
            60,
        ),
        (
            "A train goes 120 km in 2 hours. What is its speed?",
            "It is 60 km/h. Let me know if you have 1 more!",
            60,
        ),
        (
            "A train goes 120 km in 2 hours. What is its speed?",
            "120/2=60. To double check, 60*2=120.",
            60,
        ),
        (
            "A train goes 120 km in 2 hours. What is its speed?",
            "It is 60 km/h. In other words, 1 km a minute.",
            60,
        ),
        ("A train goes 120 km in 2 hours. What is its speed?", "*60*", 60),
        (
            "A shop sells 48 cups in April and half as many in May. How many in all?",
            "April: 48\nMay: 24\nTotal: 72",
            72,
        ),
        (
            "A shop sells 48 cups in April and half as many in May. How many in all?",
            "Total: 72\nApril: 48\nMay: 24",
            72,
        ),
        (
            "A shop sells 48 cups in April and half as many in May. How many in all?",
            "It sold 24 in May. Adding April's 48 gives 72.",
            72,
        ),
        (
            "A shop sells 48 cups in April and half as many in May. How many in all?",
            "It sold 24 in May, for a total of 72.",
            72,
        ),
        (
            "A shop sells 48 cups in April and half as many in May. How many in all?",
            "I first got 96. That was wrong; it's 72.",
            72,
        ),
        ("原价200元，打八折后是多少元？", "打八折后的价格是160元，节省了40元。", 160),
        ("原价200元，打八折后是多少元？", "结果是160。如果打七折则是140元。", 160),
        ("面积是多少？", "周长是26米，面积是40平方米。", 40),
        ("How old is Tom?", "Tom is 12 years old and his sister is 9.", 12),
        ("Population?", "about 1.4 billion as of 2023", 1400000000),
        ("How many seas?", "There are seven seas: the Red Sea and 6 others.", 7),
        ("when did it open", "It opened on July 4, 1960.", 1960),
        ("In which year did it open?", "It opened in 1937, on May 27.", 1937),
        ("这座桥是哪一年通车的？", "这座桥于1968年12月29日通车。", 1968),
        ("How tall is the tower?", "The tower is 330 m tall. It was built in 1889.", 330),
        ("How many primes lie between 20 and 30?", "There are 2 primes: 23 and 29.", 2),
        ("利润是多少万元？", "利润是3.5万元。", 3.5),
        ("How many are left of 12 apples?", "Of the 12 apples, three are left.", 3),
        ("What is 5 times 1?", "5 times 1 is 5.", 5),
        ("What is 12 divided by 2 and then by 3?", "First we get 6, and then 2.", 2),
        ("Tom had 6 pens and lost 3. How many are left?", "He has 3 pens left.", 3),
        ("What is 15% of 200?", "15% of 200 is 30.", 30),
        ("要几块 16*2 的板？", "需要 16*2 的板共 9 块，也就是 9 块 16*2 的板。", 9),
        ("How many roots has x^3 = 3?", "One is x = 1.44. Thus the count of roots is 3.", 3),
        ("What is 7 + 5?", "7 + 5 = 12", 12),
        ("How many legs does a spider have?", "Spiders have eight legs, while ants have 6.", 8),
    ],
)
def test_the_question_says_which_number_is_meant(prompt, reply, reference):
    assert verdict(reply, reference, prompt).score == 1


def test_the_verdict_shows_what_was_read_and_how():
    found = verdict(r"so \boxed{3.5万}", 1)
    assert (found.extracted, found.detail, found.flags) == ("3.5万", {"rule": "boxed"}, ())


@pytest.mark.parametrize("reply", ["", "I cannot say.", "First 3 × 4 = 12, so\n12 + 5 ="])
def test_no_number_is_flagged(reply):
    found = verdict(reply, 12)
    assert (found.score, found.extracted, found.flags) == (0, None, ("no_answer",))


def test_unfinished_reasoning_is_not_an_answer():
    assert Numeric().score("<think>perhaps 30", 30) == 0
    assert Numeric().score("<think>perhaps 29</think>30", 30) == 1


def test_working_that_the_token_limit_cut_short_is_not_an_answer():
    def cut_off(reply):
        answer = Completion(reply, flags=(Flag.CUT_OFF,))
        return asyncio.run(Numeric().evaluate(EvalSample(reference=12), answer))

    assert cut_off("3 × 4 = 12. Next we").flags == ("no_answer",)
    assert cut_off("3 × 4 = 12. The answer is 12. Next we").score == 1


def test_options():
    assert verdict("3.1", 3, tolerance=0.1).score == 1
    assert verdict("3.11", 3, tolerance=0.1).score == 0
    assert verdict("1010 m", "1 km", relative_tolerance=0.01).score == 1
    assert verdict("1011 m", "1 km", relative_tolerance=0.01).score == 0


@pytest.mark.parametrize(
    ("prompt", "option", "reply", "reference", "score"),
    [
        ("", None, "35%", 0.35, 0),
        ("", True, "35%", 0.35, 1),
        ("", True, "0.35", "35%", 1),
        ("What is the probability?", None, "35%", 0.35, 1),
        ("命中率是多少？", None, "0.35", "35%", 1),
        ("What is the probability?", None, "0.35%", 0.35, 0),
        ("What is the probability?", False, "35%", 0.35, 0),
        ("What is the probability?", False, "35%", "35%", 1),
        ("What percentage is it?", None, "0.35%", 0.35, 1),
        ("What percentage is it?", None, "0.35", "35%", 0),
    ],
)
def test_a_percentage_as_a_fraction(prompt, option, reply, reference, score):
    assert verdict(reply, reference, prompt, percent_as_fraction=option).score == score


LEGS = "How many legs does a crab have?"
COAT = "一件外套原价300元，打九折后再减30元，现价多少元？"


@pytest.mark.parametrize(
    ("prompt", "reply", "right", "wrong"),
    [
        ("", "He has $31 left after paying $9.", 31, 9),
        ("", "It is 412 m long, according to the 2019 survey.", 412, 2019),
        ("", "需要3个半小时。", 3.5, 3),
        ("", "一年半。", 1.5, 1),
        ("What was the profit?", "Profit was $2 million on sales of $9 million.", 2e6, 9e6),
        ("", "It comes to $8. (Assuming 5% tax.)", 8, 5),
        ("", "x=6。代入原方程，左边=15，成立。", 6, 15),
        ("How much change is due?", "Change: $8\nItems bought: 2", 8, 2),
        (LEGS, "Good question! Crabs have 10 legs. They also have 2 eyes and 4 antennae.", 10, 4),
        (LEGS, "Unlike ants, which have 6 legs, crabs have 10.", 10, 6),
        (COAT, "现价为240元，共节省60元。", 240, 60),
        (COAT, "现价240元。先打九折是270元，再减30元。", 240, 270),
        (COAT, "300×0.9-30=240，相当于打了8折。", 240, 8),
        ("How long is it in feet?", "It is 100 m, which is 328 ft.", 328, 100),
    ],
)
def test_the_answer_is_told_from_its_background(prompt, reply, right, wrong):
    assert verdict(reply, right, prompt).score == 1
    assert verdict(reply, wrong, prompt).score == 0


@pytest.mark.parametrize(
    "reply",
    ["不到9个。", "少于9个。", "If he had 9, I would need to know more.", "The answer is 9!/2"],
)
def test_a_number_that_is_not_asserted(reply):
    assert verdict(reply, 9).score == 0


def test_a_run_of_thousands_of_digits_is_no_quantity():
    assert [found.value.number for found in find_quantities("7" * 5000 + " and 3")] == [3]


@pytest.mark.parametrize(
    "reference", [None, "", [], "Paris", "3 or 4", "2x", "1.2.3", {"a": 1}, True, float("nan")]
)
def test_a_reference_that_is_no_number_is_refused(reference):
    with pytest.raises(InputError, match="Write one number"):
        Numeric().check(EvalSample(reference=reference))


def test_any_number_is_read_back_and_its_neighbour_is_not():
    rng = random.Random(1)
    frames = ["{}", "The total is {}.", "答案是{}。", r"\boxed{{{}}}", "**{}**", "So we get ({})!"]
    for _ in range(1000):
        cents = rng.randint(-(10**11), 10**11) // 10 ** rng.randint(0, 9)
        written = rng.choice(["{:,.2f}", "{:.2f}", "{:.3f}"]).format(cents / 100)
        reply = rng.choice(frames).format(written)
        assert verdict(reply, str(Fraction(cents, 100))).score == 1, reply
        assert verdict(reply, str(Fraction(cents + 1, 100))).score == 0, reply


@pytest.mark.parametrize(
    ("question", "reference", "reply", "score"),
    [
        ("1小时是多少分钟？", "60分钟", "1小时是多少分钟？", 0),
        ("一周有几天？", "七天", "一周是一周。", 0),
        ("How many metres are in 2 km?", "2000 m", "It is 2 km.", 0),
        ("2小时是多少分钟？", "120分钟", "2小时是120分钟。", 1),
        ("How far is 500 m there and back?", "1000 m", "That is 1 km.", 1),
    ],
)
def test_the_questions_own_quantity_is_not_converted_into_the_answer(
    question, reference, reply, score
):
    assert Numeric().score(reply, reference, prompt=question) == score
