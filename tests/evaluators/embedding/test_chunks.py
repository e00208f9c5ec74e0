from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeel.evaluators.embedding.chunks import split_to_fit


def test_cuts_fall_between_sentences():
    text = "今天下雨，路很滑。It costs 3.50 now. 明天放晴！"
    assert split_to_fit(text, len, 18) == ["今天下雨，路很滑。", "It costs 3.50 now.", "明天放晴！"]


@settings(derandomize=True, deadline=None)
@given(st.text("ab 好。，.\n", max_size=300).filter(str.strip), st.integers(1, 40))
def test_every_part_fits_and_nothing_is_lost(text, limit):
    parts = split_to_fit(text, len, limit)
    assert all(0 < len(part) <= limit for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())
