"""Ask one or more models how well an answer meets some criteria."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.language import is_chinese
from evalkeel.base.validation import Share
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.judge.opinion import Opinion
from evalkeel.evaluators.judge.prompt import (
    question_of,
    show_answer,
    show_with_sources,
    with_note_of_images,
    write_prompt,
)
from evalkeel.evaluators.judge.scale import Scale
from evalkeel.evaluators.judge.transcript import MAX_CHARACTERS
from evalkeel.evaluators.judge.wording import WORDINGS, Language, Preset, Standard, Wording
from evalkeel.evaluators.sources import needed_sources
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.pool import ModelPool, check_takes_images

Texts = str | tuple[str, ...]
# Just under two grades of five, for rounding.
_WIDE_SPREAD = 0.399
_FACTS = "factual_consistency"


class _Hearing(NamedTuple):
    """All opinions on one criterion."""

    criterion: str
    prompt: str
    opinions: list[Opinion]


@dataclass(kw_only=True, eq=False)
class LlmJudge(Evaluator):
    criteria: Texts = ()
    preset: Preset | None = None
    """One more criterion, with its own rubric. With nothing else given, it is correctness."""
    rubric: str | dict[Any, str] | None = None
    scale: int | tuple[int | str, ...] | None = None
    """By default 0 to 5, or the grades that `rubric` lists."""
    judge: Texts = ()
    judges: Texts = ()
    samples: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1
    combine: Literal["mean", "median", "vote"] = "mean"
    language: Language | None = None
    max_characters: Annotated[int, msgspec.Meta(ge=1000)] = MAX_CHARACTERS
    """Of a transcript, and of the sources that came with an answer. The rest is cut."""
    images: bool = True
    """Whether the judge is shown the case's images."""
    pass_mark: Share = math.nan
    """If unset, 0.6. One unsupported claim fails `factual_consistency`, so there it is 1."""

    def __post_init__(self) -> None:
        if math.isnan(self.pass_mark):
            self.pass_mark = 1.0 if self.preset == _FACTS else 0.6
        self.criteria = _listed(self.criteria)
        if not all(map(str.strip, self.criteria)):
            raise InputError("a criterion is blank. Say what the judge should look for.")
        if not (self.criteria or self.preset or self.rubric):
            self.preset = "correctness"
        self._scale = Scale.of(self._rubric_grades() if self.scale is None else self.scale)
        if isinstance(self.rubric, dict):
            self.rubric = {str(grade): meaning for grade, meaning in self.rubric.items()}
            if strays := [grade for grade in self.rubric if self._scale.grade(grade) is None]:
                raise InputError(f"the rubric's '{strays[0]}' is not on the scale ({self._scale}).")
        self._panel: list[ModelClient] = []

    def _rubric_grades(self) -> tuple[int, int]:
        if not (self.rubric and isinstance(self.rubric, dict)):
            return Scale.low, Scale.high
        try:
            grades = sorted(int(str(grade)) for grade in self.rubric)
        except ValueError:
            raise InputError("list the rubric's grades under 'scale', worst first.") from None
        return grades[0], grades[-1]

    def prepare(self, models: ModelPool) -> None:
        names = (*_listed(self.judge), *_listed(self.judges))
        self._panel = [models.judge_named(name) for name in names] or models.judges()
        if not self._panel:
            raise InputError(
                "llm_judge needs a judge. Name one with --judge provider:model, or as 'judge' in "
                "evalkeel.yaml, in EvalPipeline or in the case's evaluator_config."
            )

    def check(self, case: EvalSample) -> None:
        for judge in self._panel if self.images else ():
            check_takes_images(judge, case, "To judge without them, give llm_judge images: false.")
        if self.preset != _FACTS or any(map(str.strip, case.context or ())):
            return
        has_own = case.retrieved is not None or case.transcript or case.messages
        # Where the model is yet to be asked, it may bring sources of its own.
        if not has_own and (case.context is not None or case.response is not None):
            raise InputError(
                "factual_consistency has nothing to check the answer against. Put the source "
                "passages in the case's 'context', or leave that out and give 'retrieved'."
            )

    def needed_outputs(self, case: EvalSample) -> Sequence[str]:
        return needed_sources(case) if self.preset == _FACTS else ()

    def describe(self) -> dict[str, Any]:
        options = super().describe()
        del options["judge"]
        panel = [{"model": judge.spec.model, "identity": judge.identity} for judge in self._panel]
        return options | {"judges": sorted(panel, key=lambda judge: judge["identity"])}

    def paid_calls(self) -> Sequence[ModelClient]:
        return self._panel * self.samples * len(self._standards(WORDINGS["en"]))

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        question = question_of(case, answer.messages)
        chinese = is_chinese(case.question or question)
        wording = WORDINGS[self.language or ("zh" if chinese else "en")]
        whole = show_answer(answer, wording, self.max_characters)
        if not whole.text:
            return Verdict(0.0, detail={"reason": "the answer is empty"}, flags=(Flag.NO_ANSWER,))
        standards = self._standards(wording)
        shown = dict.fromkeys(standards, whole._replace(context=case.context or ()))
        if self.preset == _FACTS:
            shown[_FACTS] = show_with_sources(case, answer, wording, self.max_characters)
        images = case.all_images if self.images else ()
        question = with_note_of_images(question, images, wording)
        hearings = [
            _Hearing(
                name,
                write_prompt(
                    case, question, shown[name], standard, self.rubric, self._scale, wording
                ),
                [Opinion(j, n, self._scale) for j in self._panel for n in range(self.samples)],
            )
            for name, standard in standards.items()
        ]
        asks = (
            o.ask(h.prompt, wording.again, whole.text, images) for h in hearings for o in h.opinions
        )
        # The other calls are paid for, so they finish even if one is fatal.
        for error in filter(None, await asyncio.gather(*asks, return_exceptions=True)):
            raise error
        verdict = self._verdict(hearings)
        if cut := max(each.cut for each in shown.values()):
            verdict.detail["cut"] = cut
        return verdict

    def _standards(self, wording: Wording) -> dict[str, Standard]:
        standards = {criterion: Standard(criterion, wording.levels) for criterion in self.criteria}
        if self.preset:
            return {self.preset: wording.presets[self.preset], **standards}
        return standards or {"rubric": Standard(wording.by_rubric, wording.levels)}

    def _verdict(self, hearings: list[_Hearing]) -> Verdict:
        opinions = [opinion for hearing in hearings for opinion in hearing.opinions]
        usages = [usage for opinion in opinions for usage in opinion.usages]
        usage = reduce(add, usages) if usages else None
        records: list[dict[str, Any]] = [
            {**hearing._asdict(), "opinions": [opinion.record() for opinion in hearing.opinions]}
            for hearing in hearings
        ]
        # Scoring by whichever judges replied would change the evaluator from row to row.
        if faults := [opinion.fault for opinion in opinions if opinion.reading is None]:
            raise EvaluatorError(faults[0], {"criteria": records}, usage)
        for hearing, record in zip(hearings, records, strict=True):
            scores = [opinion.score for opinion in hearing.opinions]
            record["score"] = self._combined(scores)
            record["spread"] = round(max(scores) - min(scores), 6)
            divided = self._passes(max(scores)) != self._passes(min(scores))
            record["disagree"] = divided or record["spread"] > _WIDE_SPREAD
        score = self._combined([record["score"] for record in records])
        nearest = min(opinions, key=lambda opinion: abs(opinion.score - score))
        detail = {"reason": nearest.record()["reason"], "criteria": records}
        flags = (Flag.JUDGES_DISAGREE,) if any(record["disagree"] for record in records) else ()
        return Verdict(score, detail=detail, flags=flags, usage=usage)

    def _combined(self, scores: list[float]) -> float:
        from statistics import median, median_low

        if self.combine == "mean":
            return round(math.fsum(scores) / len(scores), 12)
        if self.combine == "median":
            return round(median(scores), 12)
        passing = [score for score in scores if self._passes(score)]
        failing = [score for score in scores if not self._passes(score)]
        return median_low(passing if len(passing) > len(failing) else failing)

    def _passes(self, score: float) -> bool:
        return score >= self.pass_mark


def _listed(texts: Texts) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
