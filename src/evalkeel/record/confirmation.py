"""`confirmation.json`: the cases of a run that were asked again, and how each came out.

Those answers were asked for because the case failed, so they are no sample of the model. They lie
apart, in `asked_again/`, and are in no score, trend or digest of the run.
"""

import logging
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import Literal

import msgspec
from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.record.directory import META, RunRecord
from evalkeel.record.reader import damaged
from evalkeel.record.row import Row

CONFIRMATION, ASKED_AGAIN = "confirmation.json", "asked_again"
ASKS = 4
"""A suspect is asked this many more times, or until it passes."""

Outcome = Literal["confirmed", "unsettled", "flicker"]
"""It failed each time; errors, the cap or the budget left that open; it passed once."""
OUTCOMES: tuple[Outcome, ...] = ("confirmed", "unsettled", "flicker")


log = logging.getLogger(__name__)


class Suspect(msgspec.Struct, frozen=True, kw_only=True):
    """One metric of one case that failed in the run."""

    id: str
    category: str
    metric: str | None
    """None where metrics have no names."""
    case_hash: str
    evaluator_hash: str
    outcome: Outcome = "unsettled"
    asked: int = 0
    scores: tuple[float, ...] = ()
    """Of each further answer that was scored, with repeats averaged."""

    @property
    def open(self) -> bool:
        return self.outcome == "unsettled" and self.asked < ASKS

    def after(self, rows: Sequence[Row]) -> "Suspect":
        """With the rows of one more asking of its case."""
        if not self.open:  # the case was asked for another metric's sake
            return self
        every = (score for row in rows for score in row.metric_scores().values())
        own = [s for s in every if s.evaluator_hash == self.evaluator_hash and s.score is not None]
        scores = (*self.scores, fmean(s.score or 0 for s in own)) if own else self.scores
        outcome: Outcome = "confirmed" if len(scores) == ASKS else "unsettled"
        if 2 * sum(bool(score.passed) for score in own) > len(own):
            outcome = "flicker"
        return replace(self, outcome=outcome, asked=self.asked + 1, scores=scores)


class Asking(msgspec.Struct, frozen=True):
    """One folder of `asked_again/`."""

    digest: str | None
    suspects: int
    """How many of the suspects were known by then."""


class Confirmation(msgspec.Struct, frozen=True, kw_only=True):
    run_id: str
    digest: str
    """The run's. A run that was resumed since has other answers, and no confirmation."""
    suspects: tuple[Suspect, ...] = ()
    askings: tuple[Asking, ...] = ()
    calls: int = 0
    """The answers that were asked for."""
    cost: float | None = 0.0
    """US dollars for the model and judges; None if any part is unknown."""

    def ids(self) -> dict[Outcome, list[str]]:
        return by_outcome((each.id, each.outcome) for each in self.suspects)

    def in_order(self) -> list[Suspect]:
        return sorted(self.suspects, key=lambda suspect: rank(suspect.outcome))

    def folder(self, run: Path, number: int) -> Path:
        """Of the asking with this number, from 1."""
        return run / ASKED_AGAIN / f"{self.digest.partition(':')[2][:8]}-{number}"

    def unfinished(self, run: Path) -> RunRecord | None:
        """The asking that was interrupted, if one was."""
        folder = self.folder(run, len(self.askings) + 1)
        return RunRecord(folder) if (folder / META).exists() else None

    def after(self, asking: RunRecord, known: int | None = None) -> "Confirmation":
        """With the answers of one more asking, which the first `known` suspects take in."""
        known = len(self.suspects) if known is None else known
        report, stopped = asking.report(), asking.meta.stop_error
        # What a fatal error left unasked is still to be asked.
        rows = _by_case(row for row in asking.rows() if not stopped or row.status == "scored")
        return replace(
            self,
            suspects=tuple(
                each.after(rows[each.id]) if each.id in rows and place < known else each
                for place, each in enumerate(self.suspects)
            ),
            askings=(*self.askings, Asking(report["digest"], known)),
            calls=self.calls + sum(map(len, rows.values())),
            cost=None
            if self.cost is None or report["cost"] is None
            else self.cost + report["cost"],
        )

    def with_suspects(self, found: Iterable[Suspect]) -> "Confirmation":
        """One that is known keeps its outcome, so that nobody can ask until they like it."""
        known = {(each.id, each.evaluator_hash) for each in self.suspects}
        new = {(each.id, each.evaluator_hash): each for each in found}
        return replace(self, suspects=(*self.suspects, *(new[k] for k in new if k not in known)))

    def resumed(self, run: Path) -> "Confirmation":
        """Without its last asking if that was stopped, as it is to be completed."""
        if self.askings:
            last = RunRecord(self.folder(run, len(self.askings)))
            if last.meta.stop_error or last.report()["digest"] != self.askings[-1].digest:
                return replace(self, askings=self.askings[:-1]).recomputed(run)
        return self

    def recomputed(self, run: Path) -> "Confirmation":
        """As the stored answers give it."""
        fresh = (replace(s, outcome="unsettled", asked=0, scores=()) for s in self.suspects)
        found = Confirmation(run_id=self.run_id, digest=self.digest, suspects=tuple(fresh))
        for number, asking in enumerate(self.askings, 1):
            found = found.after(RunRecord(self.folder(run, number)), asking.suspects)
        return found


def by_outcome(cases: Iterable[tuple[str, Outcome]]) -> dict[Outcome, list[str]]:
    """The ids with each outcome. A case counts under the gravest of its metrics'."""
    gravest: dict[str, Outcome] = {}
    for case_id, outcome in cases:
        gravest[case_id] = min(outcome, gravest.get(case_id, outcome), key=OUTCOMES.index)
    return {each: [key for key, own in gravest.items() if own == each] for each in OUTCOMES}


def rank(outcome: Outcome | None) -> int:
    """For sorting: the confirmed come first, and flicker after those that were not asked again."""
    return OUTCOMES.index(outcome or "unsettled")


def read_confirmation(run: Path, digest: str | None) -> Confirmation | None:
    """That of the run in this folder, if it was made when the run had this digest."""
    try:
        found = _decode((run / CONFIRMATION).read_bytes())
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(run / CONFIRMATION, error) from None
    return found if found.digest == digest else None


def usable_confirmation(run: Path, digest: str | None) -> Confirmation | None:
    """For verdicts and alerts, which must come even if this file is damaged."""
    try:
        return read_confirmation(run, digest)
    except (InputError, OSError) as error:
        log.warning("%s", error)
        return None


_decode = msgspec.json.Decoder(Confirmation).decode


def _by_case(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return {case_id: list(own) for case_id, own in groupby(rows, attrgetter("id"))}
