"""What a question asks, which tells a reply's answer from its other values."""

import re
from collections.abc import Callable
from functools import cached_property

from evalkeel.reading.normalising import standardize as fold
from evalkeel.reading.words import LONGEST_SENTENCE, split_sentences, terms

_NUMBER = re.compile(r"\d[\d,.:/-]*")
_HOW_MANY = re.compile("(?:多少|几).")


class Question:
    """Most replies state their answer, so each part is worked out only when it is needed."""

    def __init__(self, written: str, clean: Callable[[str], str]) -> None:
        self._written = written
        self._clean = clean

    @cached_property
    def text(self) -> str:
        return self._clean(fold(self._written[-4 * LONGEST_SENTENCE :]))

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
        """The share of the asking sentence's words that the text repeats."""
        return len(self._terms & terms(text)) / len(self._terms) if self._terms else 0.5

    def is_repeated_in(self, text: str) -> bool:
        """Whether the text has every word of the clause that asks."""
        return len(self._topic) > 1 and self._topic <= terms(text)

    @cached_property
    def _terms(self) -> set[str]:
        return terms(self.asking)

    @cached_property
    def _topic(self) -> set[str]:
        return terms(_HOW_MANY.sub("", self.asking.rpartition(",")[2]))
