"""One line of `raw_results.jsonl`."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from evalkeel.base.redaction import mask, secrets_in
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag, ToolCall, Usage

Status = Literal["scored", "model_error", "evaluator_error"]

NOT_SCORED_YET = "not scored yet"
"""The error of an answer that is saved while it waits for a slow evaluator."""
_EVALUATOR_FLAGS = (Flag.NO_ANSWER, Flag.JUDGES_DISAGREE)
_FROM_THE_MODEL = ("prediction", "reasoning", "finish_reason", "served_model", "flags")
_FROM_THE_EVALUATOR = ("extracted", "detail", "error")


class Row(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Fields without a default are on every line; the rest appear when they say something."""

    id: str
    repeat: int
    case_hash: str
    prompt: str
    reference: Any
    prediction: str | None
    category: str
    difficulty: str
    tags: tuple[str, ...]
    status: Status
    score: float | None
    passed: bool | None
    extracted: str | None
    flags: tuple[str, ...]
    detail: dict[str, Any]
    error: str | None
    latency_s: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    timestamp: datetime
    evaluator: str
    evaluator_hash: str
    group: str | None = None
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    served_model: str | None = None
    first_token_s: float | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    judge_usage: Usage | None = None
    masked: bool = False
    """A secret was taken out of the answer, so the stored one cannot be scored again."""

    @classmethod
    def unscored(
        cls,
        case: EvalSample,
        repeat: int,
        answer: Completion | None,
        *,
        case_hash: str,
        evaluator: str,
        evaluator_hash: str,
        timestamp: datetime,
    ) -> "Row":
        """The row as it stands when the model has answered, or failed to."""
        given = answer or _NO_ANSWER
        return cls(
            id=case.id,
            repeat=repeat,
            case_hash=case_hash,
            prompt=case.question,
            reference=case.reference,
            prediction=answer.text if answer else None,
            category=case.category,
            difficulty=case.difficulty,
            tags=case.tags,
            status="evaluator_error" if answer else "model_error",
            score=None,
            passed=None,
            extracted=None,
            flags=given.flags,
            detail={},
            error=NOT_SCORED_YET,
            latency_s=given.latency_s,
            input_tokens=given.usage.input_tokens,
            output_tokens=given.usage.output_tokens,
            cost=given.usage.cost,
            timestamp=timestamp,
            evaluator=evaluator,
            evaluator_hash=evaluator_hash,
            group=case.group,
            reasoning=given.reasoning,
            tool_calls=given.tool_calls,
            finish_reason=given.finish_reason,
            served_model=given.served_model,
            first_token_s=given.first_token_s,
            cached_tokens=given.usage.cached_tokens,
            reasoning_tokens=given.usage.reasoning_tokens,
        )

    def without_secrets(self) -> "Row":
        """The fields that are copied from the case stay, since they are checked against it."""
        quoted = secrets_in(msgspec.json.encode([self.prediction, self.tool_calls]))
        safe = {name: mask(getattr(self, name)) for name in _FROM_THE_MODEL}
        safe |= {name: mask(_plain(getattr(self, name)), quoted) for name in _FROM_THE_EVALUATOR}
        safe["flags"] = tuple(safe["flags"])
        calls = tuple(ToolCall(mask(call.name), mask(call.arguments)) for call in self.tool_calls)
        changed = (safe["prediction"], calls) != (self.prediction, self.tool_calls)
        return msgspec.structs.replace(
            self, **safe, tool_calls=calls, masked=self.masked or changed
        )

    def answer(self) -> Completion | None:
        """What the model gave, to be scored again."""
        if self.prediction is None:
            return None
        return Completion(
            self.prediction,
            reasoning=self.reasoning,
            tool_calls=self.tool_calls,
            finish_reason=self.finish_reason,
            flags=tuple(flag for flag in self.flags if flag not in _EVALUATOR_FLAGS),
            usage=Usage(
                self.input_tokens,
                self.output_tokens,
                cached_tokens=self.cached_tokens,
                reasoning_tokens=self.reasoning_tokens,
                cost=self.cost,
            ),
            latency_s=self.latency_s,
            first_token_s=self.first_token_s,
            served_model=self.served_model,
        )


def _plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=str)


_NO_ANSWER = Completion("")

decode_row = msgspec.json.Decoder(Row).decode
