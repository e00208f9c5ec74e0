"""One judge's opinion of one answer, asked for until it can be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalkeel.core.completion import Completion, Flag, Request, Usage
from evalkeel.core.message import with_images
from evalkeel.evaluators.judge.reading import NotApplicable, Reading, Unreadable, read_verdict
from evalkeel.evaluators.judge.scale import Scale
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.errors import Failure, ModelError

_MAX_ASKS = 3


@dataclass
class Opinion:
    judge: ModelClient
    sample: int
    scale: Scale
    reading: Reading | None = None
    fault: str = ""
    """Why there is no reading."""
    replies: list[str] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)

    async def ask(
        self, prompt: str, reminder: str, answer: str, images: Sequence[str] = ()
    ) -> None:
        """Sets `reading` or `fault`. Only a fatal `ModelError` is raised."""
        name = f"judge '{self.judge.spec.label}'"
        for attempt in range(_MAX_ASKS):
            content = with_images(f"{prompt}\n\n{reminder}" if attempt else prompt, images)
            repeat = self.sample * _MAX_ASKS + attempt
            try:
                reply = await self.judge.complete(
                    Request([{"role": "user", "content": content}], repeat=repeat)
                )
                self.reading = self._read(reply, answer)
            except Unreadable as why:
                self.fault = f"{name} was asked {attempt + 1} times for a readable reply: {why}"
                continue
            except NotApplicable as reason:
                self.fault = f"not applicable, says {name}: {reason}"
            except ModelError as error:
                if error.failure is Failure.FATAL:
                    raise
                self.fault = f"{name} failed: {error}"
            return

    def _read(self, reply: Completion, answer: str) -> Reading:
        self.replies.append(reply.text)
        self.usages.append(reply.usage)
        if Flag.CUT_OFF in reply.flags:
            raise Unreadable("it was cut off by the token limit. Raise the judge's max_tokens")
        return read_verdict(reply.text, self.scale, answer)

    @property
    def score(self) -> float:
        assert self.reading is not None
        return self.scale.share(self.reading.grade)

    def record(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {"error": self.fault}
        if self.reading:
            grade, reason = self.reading
            outcome = {"grade": self.scale.label(grade), "score": self.score, "reason": reason}
        return {"judge": self.judge.spec.label, **outcome, "replies": self.replies}
