"""Kinds of prompt, found by TF-IDF and k-means, and how often each kind fails."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalkeel.analysis.clusters.blind_spots import find_blind_spots
from evalkeel.analysis.clusters.terms import as_written, terms_of, words_in
from evalkeel.record.tally import wilson

_KEYWORDS, _EXAMPLES = 8, 3
_MOST_TERMS, _MOST_CLUSTERS = 20_000, 20


class CaseFailures(msgspec.Struct, gc=False):
    """One case, with the share of its scored rows that failed in each run."""

    id: str
    prompt: str
    failed: list[float | None]
    """None where the run did not score it."""
    errors: list[int]
    """Rows of each run that have no score."""


class Failures(msgspec.Struct, frozen=True):
    scored: int
    failures: float
    """A case with repeats counts by the share of them that failed."""
    failure_rate: float | None
    ci95: list[float] | None
    errors: int
    """Rows that the harness did not score. They are neither failures nor passes."""


class Example(msgspec.Struct, frozen=True):
    id: str
    prompt: str
    failed: bool


class PromptCluster(msgspec.Struct, frozen=True, kw_only=True):
    """A group of similar prompts, and how often they fail."""

    keywords: list[str]
    size: int
    failure_rate: float | None
    """Over all the runs."""
    blind_spot: bool
    """Whether its prompts share words that go with failing more than chance allows."""
    runs: dict[str, Failures]
    examples: list[Example]
    case_ids: list[str]


class Clusters(msgspec.Struct, frozen=True):
    runs: dict[str, Failures]
    """Each run as a whole."""
    clusters: list[PromptCluster]
    """The worst first."""
    metric: str | None = None
    """The metric whose failures are counted. None for whole rows."""


def find_clusters(
    cases: Sequence[CaseFailures], run_ids: Sequence[str], count: int | None = None, seed: int = 0
) -> Clusters:
    # The result must not depend on the order of the suite or of the runs.
    cases = sorted(cases, key=lambda case: (case.prompt, case.id))
    count = count or min(_MOST_CLUSTERS, max(2, round(math.sqrt(len(cases) / 4))))
    space = _PromptVectors(cases)
    clusters = []
    for members, risks in space.partition(count, seed):
        own = [cases[index] for index in members]
        rates = [rate for rate in map(_rate, own) if rate is not None]
        clusters.append(
            PromptCluster(
                keywords=space.keywords(members, risks),
                size=len(own),
                failure_rate=math.fsum(rates) / len(rates) if rates else None,
                blind_spot=bool(risks),
                runs=_failures(own, run_ids),
                examples=_examples([cases[index] for index in space.typical_first(members)]),
                case_ids=sorted(case.id for case in own),
            )
        )
    clusters.sort(key=_severity, reverse=True)
    return Clusters(_failures(cases, run_ids), clusters)


class _PromptVectors:
    """The prompts as TF-IDF vectors."""

    def __init__(self, cases: Sequence[CaseFailures]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # takes a second

        # Every prompt gets the empty term, so that those with no words still have a vector.
        vectorizer = TfidfVectorizer(
            analyzer=lambda prompt: ["", *terms_of(prompt)],
            min_df=2 if len(cases) >= 20 else 1,
            max_features=_MOST_TERMS,
            sublinear_tf=True,
        )
        self._vectors = vectorizer.fit_transform(case.prompt for case in cases)
        self._names: list[str] = vectorizer.get_feature_names_out().tolist()
        self._present = (self._vectors > 0).astype(float)
        self._everywhere = _column_sums(self._present)
        self._failed = np.array([case.failed for case in cases], float)

    def partition(self, count: int, seed: int) -> Iterator[tuple[NDArray[np.intp], list[int]]]:
        """The members of each blind spot, with its terms, and then the rest by topic."""
        rest = np.ones(len(self._failed), bool)
        spots = find_blind_spots(self._present, self._failed, self._names)
        for terms, members in spots:
            rest &= ~members
            yield np.flatnonzero(members), terms
        if rest.any():
            labels = _k_means(self._vectors[rest], max(1, count - len(spots)), seed)
            for label in np.unique(labels):
                yield np.flatnonzero(rest)[labels == label], []

    def keywords(self, members: NDArray[np.intp], risks: list[int]) -> list[str]:
        """The risky terms, then those common here and rare elsewhere that bring new words."""
        inside = _column_sums(self._present[members])
        share = inside / len(members)
        elsewhere = (self._everywhere - inside) / max(1, len(self._failed) - len(members))
        merit = np.maximum(0, share - 2 * elsewhere)
        merit = np.round(merit if merit.any() else share, 9)
        best = np.argsort(-merit, kind="stable")[: 20 * _KEYWORDS].tolist()
        best.sort(key=lambda term: (-merit[term], len(words_in(self._names[term]))))
        chosen = [self._names[term] for term in risks]
        for term in best:
            used = {word for name in chosen for word in words_in(name)}
            if (name := self._names[term]) and merit[term] and used.isdisjoint(words_in(name)):
                chosen.append(name)
        return [as_written(name) for name in chosen[: max(_KEYWORDS, len(risks))]]

    def typical_first(self, members: NDArray[np.intp]) -> list[int]:
        own = self._vectors[members]
        closeness = np.round(own @ _column_sums(own), 9)
        return list(members[np.argsort(-closeness, kind="stable")])


def _k_means(points: Any, count: int, seed: int) -> Any:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    size = points.shape[0]
    tries = 10 if size <= 5000 else 1
    means = KMeans(min(count, size), n_init=tries, max_iter=50, random_state=seed)
    # Threads would add in another order each time. Equal prompts give fewer clusters, rightly.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return means.fit_predict(points)


def _column_sums(matrix: Any) -> Any:
    return np.asarray(matrix.sum(axis=0)).ravel()


def _rate(case: CaseFailures) -> float | None:
    known = [failed for failed in case.failed if failed is not None]
    return math.fsum(known) / len(known) if known else None


def _failures(cases: Sequence[CaseFailures], run_ids: Sequence[str]) -> dict[str, Failures]:
    by_run = {}
    for index, run_id in enumerate(run_ids):
        known = [failed for case in cases if (failed := case.failed[index]) is not None]
        rate = math.fsum(known) / len(known) if known else None
        interval = None if rate is None else wilson(rate, len(known))
        errors = sum(case.errors[index] for case in cases)
        by_run[run_id] = Failures(len(known), math.fsum(known), rate, interval, errors)
    return by_run


def _examples(typical_first: list[CaseFailures]) -> list[Example]:
    failing_first = sorted(typical_first, key=lambda case: -(_rate(case) or 0))
    return [Example(case.id, case.prompt, bool(_rate(case))) for case in failing_first[:_EXAMPLES]]


def _severity(cluster: PromptCluster) -> tuple[float, int, list[str]]:
    """The low end of the interval, so that two failures of two do not outrank forty of fifty."""
    scored = max(run.scored for run in cluster.runs.values())
    low = wilson(cluster.failure_rate, scored)[0] if cluster.failure_rate else 0.0
    return low, cluster.size, cluster.case_ids
