"""How far the answer's words overlap with the reference's."""

import re
from collections import Counter
from dataclasses import dataclass

from evalkeel.base.language import HAN
from evalkeel.base.validation import Share
from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.rules.references import ReferenceRule
from evalkeel.reading.normalising import fold

# A Chinese character, a number with its sign and decimals, a word (C++ too), or a comparison.
_TOKEN = re.compile(
    rf"[{HAN}]|(?:(?<![a-z\d])-)?\d+(?:[./]\d+)*|[^\W\d_{HAN}]+(?:'[a-z]+|\d+|[+#]+)?|[<>=≤≥≠]"
)
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_ARTICLES = ("a", "an", "the")
_SHOWN = 200


@dataclass(kw_only=True, eq=False)
class F1(ReferenceRule):
    """Tokens are words in English and characters in Chinese."""

    pass_mark: Share = 0.5

    def compare(self, case: EvalSample, text: str, reference: str) -> Verdict:
        given, expected = _tokens(text), _tokens(reference)
        shared = (expected & given).total()
        precision = shared / given.total() if shared else 0.0
        recall = shared / expected.total() if shared else 0.0
        return Verdict(
            2 * shared / (given.total() + expected.total()),
            text.strip()[:_SHOWN],
            {"rule": "token overlap", "precision": precision, "recall": recall},
        )


def _tokens(text: str) -> Counter[str]:
    """Never empty: a text of nothing but signs is one token."""
    text = _THOUSANDS.sub("", fold(text).casefold())
    tokens = Counter(_TOKEN.findall(text) or [text.strip()])
    if any(token not in _ARTICLES for token in tokens):
        for article in _ARTICLES:
            del tokens[article]
    return tokens
