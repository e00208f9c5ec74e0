import random

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.rules.choice import Choice

PLANETS = ("Venus", "Mars", "Jupiter", "Saturn")
LARGEST = "Which planet is the largest?"
CAPITAL = "中国的首都是哪座城市？\nA. 上海\nB. 北京\nC. 广州\nD. 深圳"
PRIMES = "下列哪些数是质数？（多选）A．2 B．4 C．5 D．9"
TWO_PARTS = (
    "读图，完成1～2题。\n1．甲地位于 A．东 B．南 C．西 D．北\n2．乙地盛产 A．米 B．麦 C．茶 D．棉"
)


def verdict(reply, reference="A", prompt=LARGEST, choices=()):
    return Choice().verdict(EvalSample(prompt=prompt, reference=reference, choices=choices), reply)


@pytest.mark.parametrize(
    "reply",
    [
        "C",
        "c",
        "(C)",
        "[c]",
        "C.",
        "**C**",
        "C) Jupiter",
        "Jupiter",
        "jupiter.",
        "Option C",
        "The third option.",
        "The answer is C.",
        "the answer is c",
        "**Answer:** (C) Jupiter",
        "The correct answer is **C. Jupiter**.",
        "The correct option is C, since Saturn (D) is smaller.",
        "Answer: Jupiter",
        "Answer:\n\nC",
        r"$\boxed{\text{C}}$",
        r"\boxed{\textbf{(C)}}",
        '{"reason": "A and B are small", "answer": "C"}',
        "<answer>C</answer>",
        "Answer: Having compared them, the answer is (C).",
        "Answer: A quick look at the radii shows that it is (C).",
        "Reply as ANSWER: [LETTER]. ANSWER: C",
        "ANSWER: C\n\nThe format was ANSWER: $LETTER",
        "A\n\nActually, C.",
        "A... no wait, C",
        "Many choose A, but C is right.",
        "The correct answer is not A but C.",
        "Neither A nor B; the answer is C.",
        "With r = d/2 and V = a r^3, the largest is (C).",
        "I think it's C.",
        "I'd go with C, as B is tiny.",
        "It is Jupiter.",
        "Jupiter is the largest planet. Saturn comes second.",
        "The largest planet is Jupiter, not Saturn.",
        "Jupiter is the largest, followed by Saturn.",
        "Not A, not B. It's C.",
        "The answer is not D. It is C.",
        "A is wrong, B is wrong, C is correct and D is wrong.",
        "A. Venus - incorrect\nB. Mars - incorrect\nC. Jupiter - correct\nD. Saturn - incorrect",
        "A) Venus is small.\nB) Mars is smaller.\nC) Jupiter is huge.\nD) Saturn is big.\n\nSo, C.",
        "C. Jupiter\n\nExplanation:\nA. Venus is rocky.\nB. Mars is small.\nD. Saturn is second.",
        "C. Jupiter\n\nD. Saturn is only the second largest.",
        "The answer is C, and D is wrong.",
        "The answer is C. Option A is incorrect because Venus is small.",
        "The answer is D. Wait, Saturn is smaller. The answer is C.",
        "The answer is D. Actually, it should be C.",
        "Final answer: C\n\nIf rings counted, the answer would be D.",
        "The answer is (C).\n\nQuestion: Which is red?\nA. Venus\nB. Mars\nThe answer is (B).",
        f"{LARGEST}\nA. Venus\nB. Mars\nC. Jupiter\nD. Saturn\n\nAnswer: C",
        f"{LARGEST}\nA. Venus\nB. Mars\nC. Jupiter\nD. Saturn\n\nC",
        "We can rule out A and B. D has rings but less volume. That leaves C.",
        "A planet's size is its radius. The largest radius belongs to option C.",
        "C is the best answer, although D is tempting.",
    ],
)
def test_english_replies(reply):
    assert verdict(reply, choices=PLANETS).extracted == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "Ｂ",
        "B。",
        "选B",
        "（B）",
        "B、北京",
        "B 北京",
        "北京",
        "答案：B",
        "答案是Ｂ．北京",
        "答案B",
        "正確答案為：B",
        "應選 B 選項。",
        "【答案】B <eoa>",
        "**答案：B**",
        "答案是“北京”。",
        "中国的首都是北京。",
        "中国的首都是北京，而不是上海。",
        "首都是北京。上海是经济中心。",
        "我认为是B。",
        "第二个选项",
        "A说不通，只有选项B是对的",
        "A项错误，上海是直辖市；B项正确；C、D两项错误。",
        "A. 上海：错误\nB. 北京：正确\nC. 广州：错误\nD. 深圳：错误",
        "排除A、C、D，故选B。",
        "如果选A就错了，正确的是B。",
        "答案是B。很多人会误选A。",
        "A是直辖市，C是省会，只有B是首都。",
        "不选A，选B。",
        "故本题选择B项。",
        "答案：B，A选项不正确。",
        "答案：B\n解析：A是经济中心，C和D在广东。",
        "答案是A。等等，我看错了，应该是B。",
        "上海、广州和深圳都不是首都，所以是北京。",
        "B\n\n问题：最大的城市是？\nA. 上海\nB. 北京\n答案：A",
        "综上所述，B选项符合题意。",
    ],
)
def test_chinese_replies(reply):
    assert verdict(reply, prompt=CAPITAL).extracted == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "AC",
        "CA",
        "ac",
        "A, C",
        "A和C",
        "ANSWER: (A，C)",
        "答案：A、C",
        "答案：A 和 C",
        "The answers are (A) and (C).",
        "答案是A. 2和C. 5",
        "正确答案是：\nA. 2\nC. 5",
        "A. 2\nC. 5",
        "- A. 2，只能被1和自身整除\n- C. 5，同理",
        "A正确，B错误，C正确，D错误。",
        "2是质数，故A正确；4不是，故B错误；5是质数，故C正确。",
        "A and C are correct, while B and D are not.",
        "正确的有A、C，错误的是B、D。",
        "选项A和选项C",
        r"\boxed{A} and \boxed{C}",
    ],
)
def test_several_options(reply):
    assert verdict(reply, "AC", PRIMES).score == 1
    assert verdict(reply, "A", PRIMES).score == 0
    assert verdict(reply, "ACD", PRIMES).score == 0


@pytest.mark.parametrize(
    "reply",
    [
        "A, B, C, D",
        "ABCD",
        "A or C",
        "The answer is A or C.",
        "The answer is either (A) or (C).",
        "It could be A, but it could also be C.",
        "Venus, Mars, Jupiter or Saturn",
        "A. Venus\nB. Mars\nC. Jupiter\nD. Saturn",
        "A. Venus: hot.\nB. Mars: red.\nC. Jupiter: stormy.\nD. Saturn: ringed.",
        "All of the above.",
        "答案是A或C",
        "可能是A，也可能是C。",
        "A planet is a large body. I cannot say which.",
        "Answer: none of the options is right, though C comes close.",
        "The answer cannot be A.",
        "Everything except A.",
        "The answer is a planet.",
        "(a) With V = c r^3 and d = 2r, where c is fixed,\n(b) we get V = c d^3 / 8 and",
        "It is not C.",
        "C is incorrect.",
        "答案不是C。",
    ],
)
def test_no_single_key_passes_a_reply_that_does_not_settle(reply):
    assert [verdict(reply, key, choices=PLANETS).score for key in "ABCD"] == [0, 0, 0, 0]


def test_either_of_two_is_not_both():
    assert verdict("答案是A或C", "AC", PRIMES).score == 0


@pytest.mark.parametrize(
    "reply",
    [
        "A正确，B正确，C错误，D正确。",
        "错误的是C。",
        "C选项的说法不正确。",
        "C正确",
        "A、B、D都正确，只有C错误。",
    ],
)
def test_a_question_that_asks_for_the_wrong_statement(reply):
    prompt = "下列说法错误的是（ ）\nA. 水会结冰\nB. 铁会生锈\nC. 冰比水重\nD. 糖溶于水"
    assert verdict(reply, prompt=prompt).extracted == "C"


@pytest.mark.parametrize(
    ("choices", "reply", "letter"),
    [
        (("T cells", "Platelets", "B cells"), "The answer is B cells.", "C"),
        (("Vitamin B", "Vitamin C", "Iron"), "You need vitamin C.", "B"),
        (("Java", "C++", "C"), "The answer is C++.", "B"),
        (("2", "12", "20"), "The result is 12.", "B"),
        (("2", "12", "20"), "2 × 10 = 20", "C"),
        (("red", "dark red"), "It is dark red.", "B"),
        (("A. 上海", "B. 北京"), "北京", "B"),
        (("x", "y", "A and B"), "The answer is C. A and B", "C"),
        (("x", "y", "None of the above"), "Answer: None of the above", "C"),
        (tuple("klmnopqrst"), "I think the answer is (J).", "J"),
        (tuple("klmnopqrst"), "Answer: I believe it is (D).", "D"),
        (tuple("klmnopqrst"), "The answer is I.", "I"),
    ],
)
def test_options_that_look_like_other_things(choices, reply, letter):
    assert verdict(reply, choices=choices).extracted == letter


@pytest.mark.parametrize(
    "prompt",
    [
        "Pick one: (a) tea (b) coffee (c) milk",
        "Pick a drink.\na) tea\nb) coffee\nc) milk\nReply with a letter.",
        "选一种：A、tea B、coffee C、milk",
        "选一种：Ａ．tea　Ｂ．coffee　Ｃ．milk",
        "A、B两人点饮料，选一种\nA tea\nB coffee\nC milk",
        "Pick: A.tea, B.coffee, C.milk",
    ],
)
def test_options_are_found_in_the_prompt(prompt):
    assert verdict("coffee", "B", prompt).score == 1


@pytest.mark.parametrize(
    "key", ["B", "b", "(b)", "Ｂ", "B.", "B. 北京", "北京", "答案：B", ["A", "B"]]
)
def test_keys_as_people_type_them(key):
    assert verdict("B", key, CAPITAL).score == 1
    assert verdict("C", key, CAPITAL).score == 0


@pytest.mark.parametrize("key", ["AC", "CA", "ac", "A,C", "C, A", "A、C", "A C", "A和C", "(A)(C)"])
def test_keys_with_several_letters(key):
    assert verdict("AC", key, PRIMES).score == 1


@pytest.mark.parametrize(
    "reply",
    [
        "（1）【答案】C\n（2）【答案】B",
        "1. C 2. B",
        "第1题：C\n第2题：B",
        "答案：C、B",
        "C,B",
        "答案：1.C 2.B",
    ],
)
def test_one_letter_for_each_sub_question(reply):
    assert verdict(reply, "C,B", TWO_PARTS).score == 1
    assert verdict(reply, "B,C", TWO_PARTS).score == 0
    assert verdict(reply, "1.C 2.B", "").score == 1


@pytest.mark.parametrize("key", [None, "E", "Pluto", 2, {"a": "B"}])
def test_a_key_that_names_no_option_is_refused(key):
    with pytest.raises(InputError, match="the letter of one of the options"):
        Choice().check(EvalSample(prompt=LARGEST, choices=PLANETS, reference=key))


def test_a_position_as_the_key():
    def score(key, count_from):
        return Choice(count_from=count_from).score("C", key, choices=["3", "2", "1"])

    assert [score(2, 0), score(3, 1), score(2, 1), score(1, None)] == [1, 1, 0, 1]
    with pytest.raises(InputError, match="count_from"):
        score(0, 1)


METALS = "哪些是金属？A. 铁 B. 硫 C. 铜 D. 碳"
FALSE_ONE = "下列说法错误的是？\nA. 冰是固体\nB. 铜能导电\nC. 盐是气体\nD. 糖能溶于水"
GAS = "Which is a gas?\nA. iron\nB. neon\nC. salt"


@pytest.mark.parametrize(
    ("prompt", "reply", "letters"),
    [
        (METALS, "答案：CA", "AC"),
        (METALS, "A. 铁：是金属\nB. 硫：不是\nC. 铜：是金属\nD. 碳：不是", "AC"),
        (METALS, "除了B，其他都是。", None),
        (FALSE_ONE, "可以排除A、B、D，剩下C。", "C"),
        (FALSE_ONE, "除了C，其他都正确。", "C"),
        (FALSE_ONE, "选项A说法正确，不符合题意。", None),
        (GAS, "The second one.", "B"),
        (GAS, "<choice>B</choice>", "B"),
        (GAS, "I initially thought A, but on reflection B is better.", "B"),
        (GAS, "I'm not sure, but I'd say B.", "B"),
        (GAS, "I don't know whether neon is one.", None),
        (GAS, "Iron is not a gas.", None),
        (GAS, "None of the above. Argon is lighter than iron.", None),
    ],
)
def test_an_option_that_is_mentioned_is_not_always_selected(prompt, reply, letters):
    assert Choice().verdict(EvalSample(prompt=prompt, reference="A"), reply).extracted == letters


def test_two_guesses_are_a_hedge():
    assert Choice().score("Could be B. Could be A.", ["A", "B", "AB"], prompt=GAS) == 0


def test_the_verdict_shows_what_was_read_and_how():
    assert verdict("故选B。", "B", CAPITAL).detail == {"rule": "stated answer"}
    assert verdict("我不知道。", "B", CAPITAL).flags == ("no_answer",)


def test_what_is_read_does_not_depend_on_the_key():
    rng = random.Random(2)
    words = [
        "A",
        "(B)",
        "C.",
        "D",
        "Mars",
        "answer is",
        "not",
        "or",
        "correct",
        "wrong",
        "\n",
        "so",
    ]
    for _ in range(1000):
        reply = " ".join(rng.choices(words, k=rng.randint(1, 12)))
        verdicts = [verdict(reply, key, choices=PLANETS) for key in ("A", "B", "C", "D", "AB")]
        assert len({found.extracted for found in verdicts}) == 1
        assert sum(found.score for found in verdicts) <= 1
