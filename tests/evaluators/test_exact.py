import random

import pytest

from evalkeel.base.errors import InputError
from evalkeel.evaluators.rules.exact import Exact
from evalkeel.reading.normalising import normalize


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("上海。", "上海"),
        ("７", "7"),
        ("  OSLO!\n", "Oslo"),
        ('**"Oslo."**', "Oslo"),
        ("《三体》", "三体"),
        ("it’s\u200b", "it's"),
        ("cafe\u0301", "café"),
        ("共 3 个", "共3个"),
        ("你好，世界", "你好, 世界"),
        ("−4", -4),
        ("12", 12.0),
        ("12.0", 12.0),
        ("True", True),
        ("CO₂", "CO2"),
        ("沪", ["上海", "沪"]),
        ("<think>Bergen?</think>Oslo", "Oslo"),
    ],
)
def test_typography_makes_no_difference(answer, reference):
    assert Exact().score(answer, reference) == 1


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("-8", "8"),
        ("3/4", "3.4"),
        ("F#", "F"),
        ("C++", "C#"),
        ("y>1", "y<1"),
        ("10²", "102"),
        (".5", "5"),
        ("6!", "6"),
        ("7%", "7"),
        ("007", "7"),
        ("!", "."),
        ("__init__", "init"),
        ("[0, 1]", "(0, 1)"),
        ("not Oslo", "Oslo"),
        ("", "Oslo"),
    ],
)
def test_signs_that_carry_meaning_are_kept(answer, reference):
    assert Exact().score(answer, reference) == 0


def test_normalising_can_be_switched_off():
    assert Exact(case_sensitive=True).score("oslo.", "Oslo") == 0
    assert Exact(case_sensitive=True).score("Oslo.", "Oslo") == 1
    assert Exact(normalize=False).score("Oslo.", "Oslo") == 0
    assert Exact(normalize=False).score("Oslo", "Oslo") == 1


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ('Sure: {"city": "oslo", "year": 1624}', 1),
        ('{"city": "Bergen", "year": 1624}', 0.5),
        ("- **City**: Oslo\n- Year：1624", 1),
        ("city: 1624\nyear: Oslo", 0),
    ],
)
def test_an_object_is_matched_by_field(answer, score):
    assert Exact().score(answer, {"city": "Oslo", "year": 1624}) == score


@pytest.mark.parametrize("reference", [None, " ", [], {}, ["a", ""], {"a": None}])
def test_a_case_without_a_reference_is_refused(reference):
    with pytest.raises(InputError, match="reference"):
        Exact().score("a", reference)


def test_normalising_keeps_every_digit_and_operator():
    rng = random.Random(1)
    for _ in range(2000):
        text = "".join(rng.choices('ab1-+/<#%中 。.!"*《》', k=rng.randint(1, 9)))
        assert [c for c in normalize(text) if c in "1-+/<#%"] == [c for c in text if c in "1-+/<#%"]


def test_a_code_fence_is_a_wrapper():
    assert Exact().score("```bash\nls -la\n```", "ls -la") == 1
