"""What a question asks, which tells a reply's answer from its other values."""

import re
from functools import cached_property, lru_cache

from evalkeel.reading.normalising import plain
from evalkeel.reading.words import LONGEST_SENTENCE, split_sentences, terms

_NUMBER = re.compile(r"\d[\d,.:/-]*")
_HOW_MANY = re.compile("(?:多少|几).")
_ASKING_CLAUSE = re.compile(r"(?<![^,:])[^,:]*?(?:\b(?:what|how|which|when)\b|多少|几|哪|什么)")


class Question:
    """Most replies state their answer, so each part is worked out only when it is needed."""

    def __init__(self, written: str) -> None:
        self.written = written

    @cached_property
    def text(self) -> str:
        return plain(self.written[-4 * LONGEST_SENTENCE :])

    @cached_property
    def asking(self) -> str:
        """The sentence that asks."""
        sentences = split_sentences(self.text) or [""]
        return next((s for s in reversed(sentences) if s.endswith("?")), sentences[-1])

    @cached_property
    def is_about_fact(self) -> bool:
        """One short sentence. A longer question sets a sum, whose steps precede their result."""
        text = self.text
        return len(_NUMBER.findall(text)) < 2 and 0 < len(text) == len(self.asking)

    def echo(self, text: str) -> float:
        """The share of the words of what is asked that the text repeats."""
        return len(self._terms & terms(text)) / len(self._terms) if self._terms else 0.0

    @cached_property
    def _terms(self) -> set[str]:
        """From the clause that holds the question word."""
        asks = _ASKING_CLAUSE.search(self.asking)
        topic = terms(_HOW_MANY.sub("", self.asking[asks.start() if asks else 0 :]))
        return topic if len(topic) > 1 else terms(self.asking)


read_question = lru_cache(maxsize=1024)(Question)
"""A question is asked of several models, or several times."""
