"""A run without its text: what comparisons need, and what a baseline file keeps."""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from statistics import fmean
from typing import Any

import msgspec

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.record.meta import RunMeta
from evalkeel.record.row import Row
from evalkeel.record.summary import percentiles


@lru_cache(4096)
def _one_copy(value: Any) -> Any:
    """A million cases have only a few categories, evaluators and scores among them."""
    return value


class CaseResult(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    case_hash: str
    evaluator_hash: str
    category: str
    scores: tuple[float, ...]
    """Of the repeats that were scored; there may be none."""
    passed: int
    """How many of those passed."""
    group: str | None = None
    flags: tuple[str, ...] = ()
    """Those of every repeat, so one may come several times."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "CaseResult":
        """From the rows of one case."""
        scores: tuple[float, ...] = ()
        flags: tuple[str, ...] = ()
        passed, first = 0, rows[0]
        evaluator_hash = first.evaluator_hash
        for row in rows:
            flags += row.flags
            if row.score is not None:
                scores += (row.score,)
                passed += row.passed or 0
            if row.evaluator_hash != first.evaluator_hash:  # it changed before a resume
                evaluator_hash = f"{first.evaluator_hash}+{row.evaluator_hash}"
        return cls(
            first.id,
            first.case_hash,
            _one_copy(evaluator_hash),
            _one_copy(first.category),
            _one_copy(scores),
            passed,
            first.group,
            flags and _one_copy(flags),
        )

    @classmethod
    def unasked(cls, case: EvalSample, meta: RunMeta, evaluator_hash: str = "") -> "CaseResult":
        case_hash = case.content_hash(meta.prompt_info.variables)
        return cls(case.id, case_hash, evaluator_hash, case.category, (), 0, case.group)

    @property
    def score(self) -> float:
        return sum(self.scores) / len(self.scores)

    @property
    def passes(self) -> bool:
        """Whether most of its scored repeats passed."""
        return 2 * self.passed > len(self.scores)


class CallFigures(msgspec.Struct, frozen=True):
    """Tokens are means for one call. Cached rows say nothing of latency and are left out of it."""

    latency_p50_s: float | None
    latency_p95_s: float | None
    input_tokens: float | None
    output_tokens: float | None


class RunResults(msgspec.Struct, frozen=True):
    meta: RunMeta
    digest: str | None
    calls: CallFigures
    cases: list[CaseResult]

    @classmethod
    def of(
        cls,
        meta: RunMeta,
        rows: Iterable[Row],
        digest: str | None,
        beside: "RunResults | None" = None,
    ) -> "RunResults":
        """A case's rows must come together. What it has in common with `beside` is shared."""
        cases = []
        twins = {case.id: case for case in beside.cases} if beside else {}
        latencies, sent, received = array("d"), array("d"), array("d")
        for _, together in groupby(rows, attrgetter("id")):
            case_rows = list(together)
            case = CaseResult.of(case_rows)
            if (twin := twins.get(case.id)) and twin.case_hash == case.case_hash:
                case.id, case.case_hash = twin.id, twin.case_hash
            cases.append(twin if twin and twin == case else case)
            for row in case_rows:
                if row.latency_s is not None and Flag.CACHED not in row.flags:
                    latencies.append(row.latency_s)
                if row.input_tokens is not None:
                    sent.append(row.input_tokens)
                if row.output_tokens is not None:
                    received.append(row.output_tokens)
        latency = percentiles(latencies)
        tokens = (fmean(counts) if counts else None for counts in (sent, received))
        return cls(meta, digest, CallFigures(latency["p50"], latency["p95"], *tokens), cases)

    @property
    def coverage(self) -> float:
        rows = len(self.cases) * self.meta.repeats
        return sum(len(case.scores) for case in self.cases) / max(1, rows)


def mean_score(cases: Iterable[CaseResult]) -> float | None:
    """The headline score: repeats are averaged first, and unscored cases left out."""
    scores = array("d", (case.score for case in cases if case.scores))
    return fmean(scores) if scores else None
