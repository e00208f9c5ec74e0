import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.rules.boolean import Boolean

PRIME = 'Is 91 a prime number? Answer "[Yes]" or "[No]".'
WHALE = "判断题：鲸鱼是哺乳动物。"


def verdict(reply, reference=True, prompt=""):
    return Boolean().verdict(EvalSample(prompt=prompt, reference=reference), reply)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("Yes", "yes"),
        ("NO.", "no"),
        ("**No**, it is 7 × 13.", "no"),
        ("Yes it is.", "yes"),
        ("No it isn't.", "no"),
        ("Yes, there is no other divisor.", "yes"),
        ("False. It is true that it is odd, though.", "no"),
        ("Absolutely not!", "no"),
        ("Divisible by 2? No.\nDivisible by 7? Yes.\n\n[No]", "no"),
        ('You asked for "[Yes]" or "[No]". It has no divisors: [Yes]', "yes"),
        ('[No]\n\nI was to say "[Yes]" or "[No]".', "no"),
        ("It has no small divisor, so the answer is yes.", "yes"),
        ("**Answer:** False", "no"),
        (r"\boxed{\text{No}}", "no"),
        ('{"answer": true}', "yes"),
        ("Yes. Wait, 7 × 13 = 91. So no.", "no"),
        ("Yes, it is. Actually, no.", "no"),
        ("7 × 13 = 91.\n\nNo", "no"),
        ("The statement is false, because 7 divides it.", "no"),
        ("That's correct.", "yes"),
        ("This is not true.", "no"),
        ("I don't think that is correct.", "no"),
        ("91 is not a prime number.", "no"),
        ("91 is a prime number because it has no divisors.", "yes"),
        ("To see whether 91 is prime, try 7. It divides. Therefore, 91 isn't prime.", "no"),
        ("Is 91 a prime number? No, it is not.", "no"),
        ("Answer: No\n\nQuestion: Is 7 prime?\nAnswer: Yes", "no"),
        ("No doubt about it: 91 is a prime number.", "yes"),
        ("It is not.", "no"),
        ("Certainly.", "yes"),
        ("The answer is a clear no.", "no"),
        ("**No.** Yes, it looks prime, but 7 divides it.", "no"),
        ("Some think 91 is a prime number, but it is not.", "no"),
        ("Right, let me think. 7 divides it, so no.", "no"),
        ("I wouldn't say yes.", None),
        ("91 is a Fermat pseudo prime number.", None),
        ("No one can say.", None),
        ("It depends on whether the statement is true.", None),
        ("Is 91 a prime number?", None),
        ("I am not sure.", None),
        ("", None),
    ],
)
def test_english_replies(reply, said):
    assert verdict(reply, prompt=PRIME).extracted == said


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("对", "yes"),
        ("√", "yes"),
        ("（×）", "no"),
        ("是的，鲸鱼不是鱼。", "yes"),
        ("不是。", "no"),
        ("不对，鲸鱼是鱼。", "no"),
        ("没错，它用肺呼吸。", "yes"),
        ("不完全正确。", "no"),
        ("錯誤。", "no"),
        ("正确 鲸鱼用肺呼吸", "yes"),
        ("不会。", "no"),
        ("答案：错", "no"),
        ("答：正确。", "yes"),
        ("判断：错误", "no"),
        ("这个说法是正确的。认为它是鱼是错误的。", "yes"),
        ("該說法不正確。", "no"),
        ("这句话不对。", "no"),
        ("这是错的。", "no"),
        ("这个说法大体上是正确的。", "yes"),
        ("这道判断题是错误的。", "no"),
        ("鲸鱼用肺呼吸，胎生。因此，该说法正确。", "yes"),
        ("鲸鱼是哺乳动物这一说法是正确的。", "yes"),
        ("“鲸鱼是哺乳动物”是错误的。", "no"),
        ("判断题：鲸鱼是哺乳动物。（错误）", "no"),
        (
            "判断题：鲸鱼是哺乳动物。\n\n正确。鲸鱼用肺呼吸。它是胎生的。它有乳腺。它是恒温的。",
            "yes",
        ),
        ("鲸鱼确实是哺乳动物。", "yes"),
        ("鲸鱼并不是哺乳动物，而是鱼类。", "no"),
        ("答案是肯定的。", "yes"),
        ("对不起，我无法回答。", None),
        ("对于这个问题，有不同看法。", None),
        ("这个说法是否正确，要看定义。", None),
        ("该说法部分正确。", None),
        ("不是这样的。", "no"),
        ("不是的哦", "no"),
        ("不知道。", None),
        ("不过这很难说。", None),
        (WHALE, None),
    ],
)
def test_chinese_replies(reply, said):
    assert verdict(reply, prompt=WHALE).extracted == said


@pytest.mark.parametrize(
    "reply",
    [
        "Yes and no.",
        "yes/no",
        "Yes or no",
        "Yes. No.",
        "[Yes] or [No]",
        "对或错",
        "Answer: true or false",
    ],
)
@pytest.mark.parametrize("reference", [True, False])
def test_a_hedge_never_passes(reply, reference):
    assert verdict(reply, reference).score == 0


@pytest.mark.parametrize(
    ("true", "false"),
    [
        (True, False),
        ("[Yes]", "[No]"),
        ("正确", "错误"),
        ("√", "×"),
        ("对。", "错。"),
        ("T", "F"),
        (1, 0),
    ],
)
def test_references_as_people_type_them(true, false):
    assert (verdict("Yes.", true).score, verdict("Yes.", false).score) == (1, 0)
    assert (verdict("否", true).score, verdict("否", false).score) == (0, 1)


@pytest.mark.parametrize("reference", [None, "maybe", "Norway", 2, "yes or no"])
def test_another_reference_is_refused(reference):
    with pytest.raises(InputError, match="Write yes or no"):
        Boolean().check(EvalSample(reference=reference))


@pytest.mark.parametrize(
    ("prompt", "reply", "said"),
    [
        (PRIME, "Certainly! 91 isn't prime.", "no"),
        (PRIME, "Certainly!", "yes"),
        (PRIME, "Yes, I can help with that. 91 is not a prime number.", "no"),
        (PRIME, "Many think that 91 is a prime number, but it's not.", "no"),
        (PRIME, "It is true that 91 is odd, but 7 divides it.", None),
        (PRIME, "Some pupils say 91 is a prime number.", None),
        ("Does it float?", "Not only does it float, it sails.", None),
        (PRIME, "That's a myth.", "no"),
        (PRIME, "I'm afraid not.", "no"),
        (PRIME, '{"prime": false, "confident": true}', "no"),
        ("判断：声音在空气中的速度比在水中快。", "声音在空气中的速度比在水中慢。", None),
        ("火星是太阳系最大的行星吗？", "太阳系最大的行星是木星，火星小得多。", None),
        ("火星是太阳系最大的行星吗？", "是这样的，火星不是太阳系最大的行星。", "no"),
        ("这张票可以改签吗？", "很抱歉，特价票不支持改签。", "no"),
        ("这张票可以改签吗？", "亲，起飞前都支持免费改签哦。", "yes"),
        ("这张票可以改签吗？", "起飞前可以改签，起飞后不能改签。", None),
    ],
)
def test_courtesy_concessions_and_rewording(prompt, reply, said):
    assert Boolean().verdict(EvalSample(prompt=prompt, reference="no"), reply).extracted == said


def test_no_answer_is_flagged():
    assert verdict("Hard to tell.").flags == ("no_answer",)
