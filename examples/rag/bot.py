"""A bike shop's help bot: it retrieves two passages, and answers with a sentence from them.

It needs no key. In your own bot, `search` is your index and `write` is a call to a model.
"""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

Passage = dict[str, Any]

_LINES = Path(__file__).with_name("passages.jsonl").read_text(encoding="utf-8").splitlines()
PASSAGES: list[Passage] = [json.loads(line) for line in _LINES]


def terms(text: str) -> set[str]:
    """English words by their first five letters, and pairs of Chinese characters."""
    words = (word.removesuffix("s")[:5] for word in re.findall(r"[a-z]{3,}", text.lower()))
    return {*words, *re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)}


_SPREAD = Counter(term for p in PASSAGES for term in terms(f"{p['title']} {p['text']}"))


def likeness(question: str, text: str) -> float:
    """The shared terms, of which the rare ones count most."""
    shared = terms(question) & terms(text)
    return math.fsum(math.log(len(PASSAGES) / _SPREAD[term]) for term in shared)


def search(question: str, titles_only: bool) -> list[Passage]:
    scored = [
        {"id": p["id"], "text": p["text"], "score": round(likeness(question, indexed), 3)}
        for p in PASSAGES
        for indexed in [p["title"] if titles_only else f"{p['title']} {p['text']}"]
    ]
    return sorted(scored, key=lambda passage: -passage["score"])[:2]


def write(question: str, passages: list[Passage], brief: bool) -> str:
    sentences = [
        (sentence.strip(), passage["id"])
        for passage in passages
        for sentence in re.findall(r"[^.。]+[.。]", passage["text"])[: 1 if brief else None]
    ]
    sentence, source = max(sentences, key=lambda pair: likeness(question, pair[0]))
    return f"{sentence} [{source}]"


def answer(question: str, titles_only: bool = False, brief: bool = False) -> dict[str, Any]:
    """Each option is a change that breaks one stage.

    `titles_only` indexes the titles alone, so the retriever misses passages. `brief` reads only
    each passage's first sentence, so the generator misses facts that were retrieved.
    """
    passages = search(question, titles_only)
    return {"answer": write(question, passages, brief), "retrieved": passages}
