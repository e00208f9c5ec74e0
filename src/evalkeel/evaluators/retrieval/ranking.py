"""Score what an application retrieved against what it should have, by trec_eval's measures."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from evalkeel.base.errors import InputError
from evalkeel.base.language import HAN
from evalkeel.base.validation import Count, Positive, Share
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.message import Passage
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError

_PASS_MARKS = {"recall": 1.0, "hit": 1.0, "precision": 0.5, "mrr": 0.5, "ndcg": 0.5}
_IDS_SHOWN = 10
# Four words, or ten characters of Chinese.
_PROSE = re.compile(rf"\s\S+\s+\S+\s+\S|[{HAN}，。、]{{10}}")


@dataclass(kw_only=True, eq=False)
class Retrieval(Evaluator):
    measure: Literal["recall", "precision", "hit", "mrr", "ndcg"] = "recall"
    k: Count | None = None
    """Only the first k passages count. By default all do."""
    min_grade: Positive | None = None
    """The lowest grade that is relevant; by default any above 0. nDCG uses the grades as gains."""
    pass_mark: Share = math.nan
    """If unset, 1 for recall and hit, and 0.5 for the others."""
    instant: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if math.isnan(self.pass_mark):
            self.pass_mark = _PASS_MARKS[self.measure]

    def check(self, case: EvalSample) -> None:
        if not (grades := _grades(case)):
            raise InputError(
                "retrieval needs to know which passages are right. List their ids in 'relevant', "
                "or drop the metric from this case."
            )
        if not self._relevant(grades) and self.measure != "ndcg":
            raise InputError(
                f"no passage in 'relevant' has a grade of {self.min_grade:g} or more. Lower "
                "min_grade, or drop the metric from this case."
            )

    def needed_outputs(self, case: EvalSample) -> Sequence[str]:
        return ("retrieved",)

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        grades, ranking = _grades(case), _distinct(retrieved_by(answer))
        ranks = _ranks(ranking, grades) if case.relevant else _ranks_by_text(ranking, grades)
        top = ranking[: self.k]
        relevant = self._relevant(grades)
        found = {name: ranks[name] for name in relevant if ranks.get(name, math.inf) <= len(top)}
        match self.measure:
            case "recall":
                score = len(found) / len(relevant)
            case "precision":
                score = len(set(found.values())) / (self.k or len(top) or 1)
            case "hit":
                score = float(bool(found))
            case "mrr":
                score = 1 / min(found.values(), default=math.inf)
            case "ndcg":
                score = self._ndcg(grades, {n: r for n, r in ranks.items() if r <= len(top)})
        detail = {"missing": [name for name in relevant if name not in found], "ranks": found}
        shown = [p.id or f"{p.text:.20}" for p in top[:_IDS_SHOWN]] + ["…"] * (
            len(top) > _IDS_SHOWN
        )
        return Verdict(score, ", ".join(shown) or None, detail)

    def _relevant(self, grades: Mapping[str, float]) -> list[str]:
        return [name for name, grade in grades.items() if grade >= (self.min_grade or 0)]

    def _ndcg(self, grades: Mapping[str, float], ranks: Mapping[str, int]) -> float:
        gains: dict[int, float] = {}
        for name, rank in ranks.items():  # one passage may hold several of the wanted texts
            gains[rank] = max(gains.get(rank, 0), grades[name])
        ideal = enumerate(sorted(grades.values(), reverse=True)[: self.k], 1)
        return min(1.0, _discounted(gains.items()) / _discounted(ideal))


def retrieved_by(answer: Completion) -> tuple[Passage, ...]:
    """The answer's passages, which may be none. An answer that does not say is an error."""
    if not answer.searched:
        raise EvaluatorError(
            "the answer came without 'retrieved'. Return {'answer': ..., 'retrieved': [...]} from "
            "a python: model, set paths.retrieved on an http: model, or add it to a recorded row."
        )
    return answer.retrieved


def _grades(case: EvalSample) -> dict[str, float]:
    """The wanted passages: those with a grade above 0, or else the texts in `context`."""
    if case.relevant:
        return {name: grade for name, grade in case.relevant.items() if grade > 0}
    return dict.fromkeys(filter(str.strip, case.context or ()), 1.0)


def _distinct(passages: Sequence[Passage]) -> list[Passage]:
    """Chunks of one document take one rank, that of the first, and keep all their text."""
    texts: dict[tuple[str | None, str | None], list[str]] = {}
    for passage in passages:
        key = (passage.id, None) if passage.id else (None, passage.text)
        texts.setdefault(key, []).append(passage.text or "")
    return [Passage(text or "\n".join(parts), name) for (name, text), parts in texts.items()]


def _ranks(ranking: Sequence[Passage], wanted: Mapping[str, float]) -> dict[str, int]:
    """The rank, from 1, of each wanted id or text that was retrieved."""
    names = [passage.id or (passage.text or "").strip() for passage in ranking]
    ranks = {name: rank for rank, name in reversed([*enumerate(names, 1)]) if name in wanted}
    texts = [name for name in wanted if name not in ranks and _PROSE.search(name)]
    # Where passages have ids, a long name is a title, which another passage may well mention.
    if not any(passage.id for passage in ranking):
        if not (ranks or texts) and any(map(_PROSE.search, names)):
            raise EvaluatorError(
                "'relevant' lists ids, and the passages came without any. Give each as "
                "{'id': ..., 'text': ...}, or list the wanted texts in 'relevant'."
            )
        ranks |= _ranks_by_text(ranking, texts)
    return ranks


def _ranks_by_text(ranking: Sequence[Passage], wanted: Iterable[str]) -> dict[str, int]:
    """A passage is found if it holds the wanted text, or is a stretch of it."""
    texts = [(_squeezed(p.text or ""), bool(_PROSE.search(p.text or ""))) for p in ranking]
    if texts and not any(text for text, _ in texts) and any(passage.id for passage in ranking):
        raise EvaluatorError(
            "the passages came without texts, so they cannot be compared with 'context'. List the "
            "wanted ids in 'relevant'."
        )
    ranks: dict[str, int] = {}
    for name in wanted:
        gold = _squeezed(name)
        for rank, (text, is_prose) in enumerate(texts, 1):
            if gold in text or (is_prose and text in gold):
                ranks.setdefault(name, rank)
    return ranks


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _discounted(gains: Iterable[tuple[int, float]]) -> float:
    return math.fsum(gain / math.log2(rank + 1) for rank, gain in gains)
