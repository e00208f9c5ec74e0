"""What `faithfulness` and `citations` share: one judge, asked once for a list of findings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.language import is_chinese
from evalkeel.base.validation import Share
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag, Usage
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.judge.opinion import Opinion
from evalkeel.evaluators.judge.prompt import fenced
from evalkeel.evaluators.judge.reading import Unreadable
from evalkeel.evaluators.judge.scale import Scale
from evalkeel.evaluators.judge.wording import WORDINGS, Language
from evalkeel.evaluators.rules.structured.json_values import json_values
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.pool import ModelPool
from evalkeel.runners.reasoning import split_reasoning

T = TypeVar("T")


class Instructions(NamedTuple):
    """The texts before and after the material. `{mark}` is the end of its tags."""

    before: str
    after: str


class Findings(NamedTuple, Generic[T]):
    items: list[T]
    record: dict[str, Any]
    """The judge, its prompt and its replies, for the row's detail."""
    usage: Usage | None


@dataclass(kw_only=True, eq=False)
class SupportJudge(Evaluator):
    judge: str | None = None
    """By default the run's first judge."""
    language: Language | None = None
    """Of the judge's prompt; by default the question's."""
    pass_mark: Share = 1.0
    _client: ModelClient | None = field(default=None, init=False)

    def prepare(self, models: ModelPool) -> None:
        panel = [models.judge_named(self.judge)] if self.judge else models.judges()
        if not panel:
            raise InputError(
                f"{type(self).__name__.lower()} needs a judge. Name one with --judge "
                "provider:model, or as 'judge' in evalkeel.yaml or among the metric's options."
            )
        self._client = panel[0]

    def describe(self) -> dict[str, Any]:
        options = super().describe()
        options.pop("judge", None)
        panel = [{"model": j.spec.model, "identity": j.identity} for j in self.paid_calls()]
        return options | {"judges": panel}

    def paid_calls(self) -> Sequence[ModelClient]:
        return [self._client] if self._client else []

    def _language_of(self, case: EvalSample, answer: Completion) -> Language:
        return self.language or ("zh" if is_chinese(case.question or answer.text) else "en")

    async def _ask(
        self,
        instructions: Instructions,
        language: Language,
        material: Sequence[tuple[str, str]],
        read: Callable[[str], list[T]],
    ) -> Findings[T]:
        """A reply that `read` finds `Unreadable` is asked for again, and is an error in the end."""
        assert self._client is not None
        mark, fences = fenced(material)
        prompt = "\n\n".join(
            [
                instructions.before.replace("{mark}", mark),
                *fences,
                instructions.after.replace("{mark}", mark),
            ]
        )
        opinion = _Listing(self._client, 0, Scale(), read=read)
        await opinion.ask(prompt, WORDINGS[language].again, "")
        record = {"judge": self._client.spec.label, "prompt": prompt, "replies": opinion.replies}
        usage = reduce(add, opinion.usages) if opinion.usages else None
        if opinion.reading is None:
            raise EvaluatorError(opinion.fault, record, usage)
        return Findings(opinion.reading, record, usage)


@dataclass
class _Listing(Opinion):
    read: Any = None
    reading: Any = None

    def _read(self, reply: Completion, answer: str) -> Any:
        self.replies.append(reply.text)
        self.usages.append(reply.usage)
        if Flag.CUT_OFF in reply.flags:
            raise Unreadable("it was cut off by the token limit. Raise the judge's max_tokens")
        return self.read(reply.text)


def listed(reply: str, key: str, kind: type[T], material: Sequence[tuple[str, str]]) -> list[T]:
    """The list under `key` in the reply's last such object that is not copied from the material."""
    found = [
        value[key]
        for value, _ in json_values(split_reasoning(reply)[0])
        if isinstance(value, dict) and key in value
    ]
    planted = [value for _, text in material if key in text for value, _ in json_values(text)]
    own = [items for items in found if not any(_holds(value, key, items) for value in planted)]
    if not own:
        raise Unreadable("its only verdict is quoted" if found else f"it has no JSON with '{key}'")
    try:
        items: list[T] = msgspec.convert(own[-1], list[kind], strict=False)  # type: ignore[valid-type]
    except msgspec.ValidationError as error:
        raise Unreadable(f"its '{key}' are not as asked ({error})") from None
    return items


def _holds(value: Any, key: str, items: Any) -> bool:
    return isinstance(value, dict) and value.get(key) == items
