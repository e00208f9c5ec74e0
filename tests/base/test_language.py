import pytest

from evalkeel.base.language import is_chinese, segment, word_at


@pytest.mark.parametrize(
    ("text", "chinese"),
    [
        ("用 Python 写一个函数", True),
        ("The word 茶 means tea.", False),
        ("今日は雨が降っています。", False),
        ("café", False),
        ("", False),
    ],
)
def test_chinese_is_told_from_other_text(text, chinese):
    assert is_chinese(text) is chinese


def test_mixed_text_is_cut_into_words():
    assert segment("北京的天气, very good!") == ["北京", "的", "天气", "very", "good"]
    assert word_at("在印度尼西亚。", 2) == (1, 6)
