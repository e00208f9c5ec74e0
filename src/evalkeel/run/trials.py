"""Recorded answers in which a case's trials are its repeats."""

from collections.abc import Iterable

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.run.answers import RecordedAnswers
from evalkeel.runners.errors import ModelError


class RecordedTrials(RecordedAnswers):
    def repeat_for(self, cases: Iterable[EvalSample]) -> None:
        """Have as many repeats as the case with the most trials."""
        most = max((len(case.trials) for case in cases), default=0)
        self.origin = self.origin._replace(repeats=most or 1)

    def check(self, case: EvalSample) -> None:
        for trial in case.trials or [case]:
            super().check(trial)

    async def get(self, case: EvalSample, repeat: int) -> Completion:
        if repeat >= len(trials := case.trials or [case]):
            raise ModelError(f"only {len(trials)} of this case's trials were recorded")
        return await super().get(trials[repeat], repeat)
