"""An agent made the expected calls, kept off forbidden tools, and told the user what it should."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.message import Message, ToolCall
from evalkeel.core.score import Verdict
from evalkeel.core.transcript import RESULT_ROLES, Step, replies_of, steps_of
from evalkeel.evaluators.base import EvaluatorError, Rule
from evalkeel.evaluators.mismatches import brief, describe_mismatches
from evalkeel.evaluators.pairing import unpaired
from evalkeel.evaluators.rules.contains import Contains
from evalkeel.evaluators.rules.references import as_text
from evalkeel.evaluators.rules.regexes import compile_pattern, search
from evalkeel.evaluators.rules.structured.fields import FieldMatcher, decoded
from evalkeel.evaluators.rules.tool_call import NO_CALL, expected_calls
from evalkeel.runners.reasoning import split_reasoning

Names = str | list[str]

_ROLES = ("system", "developer", "user", "assistant", *RESULT_ROLES)
_NAMES_SHOWN = 30
# The comma of 1,200 and the zeros of 12.00 do not change what was said.
_NUMBER_FORMAT = re.compile(r"(?<=\d)(?:,(?=\d{3}(?!\d))|\.0+(?!\.?\d))")


class _Fault(NamedTuple):
    step: int | None
    """None if the fault is something left undone."""
    text: str


@dataclass(kw_only=True, eq=False)
class Trajectory(Rule):
    """The score is the share of calls and phrases that are right. A broken limit makes it 0."""

    calls: list[Any] | None = None
    """In place of the reference, where another metric needs that."""
    only: Names = field(default_factory=list)
    """The tools that count, both in the transcript and in the reference. By default, all."""
    match: Literal["all", "ordered", "include"] = "all"
    """Just these calls in any order, just these in order, or these among others."""
    failed: str | None = None
    """A pattern. A call whose result holds it does not count."""
    never: Names = field(default_factory=list)
    """Tools that may not be called, even without success."""
    says: str | int | float | list[str | int | float] = field(default_factory=list)
    """Phrases, each of which some reply must hold."""
    max_steps: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """The most tool calls allowed, whether they count or not."""
    allow_extra: bool = True
    """Arguments that the reference lacks do no harm."""
    case_sensitive: bool = False

    def __post_init__(self) -> None:
        self._only, self._never = set(_listed(self.only)), set(_listed(self.never))
        self._matcher = FieldMatcher(self.case_sensitive, self.allow_extra)
        self._failed = compile_pattern(self.failed) if self.failed is not None else None
        if self._failed and search(self._failed, "") and search(self._failed, "\0"):
            raise InputError(
                f"failed: {self.failed!r:.60} matches every result, so no call would count. "
                "Give what marks a failure, such as ^Error."
            )
        self._phrases = {
            text: Contains(all=[_plain_numbers(text)], case_sensitive=self.case_sensitive)
            for text in map(as_text, _listed(self.says))
        }

    def check(self, case: EvalSample) -> None:
        expected = self._expected(case)
        if both := self._never.intersection(call.name for call in expected or ()):
            raise InputError(f"'{min(both)}' is both expected and under never. Remove one.")
        tools = [str(tool.get("name")) for tool in case.tools]
        if expected and tools and self._only and self._only.isdisjoint(tools):
            raise InputError(
                f"only names none of its tools ({', '.join(tools[:10])}), so no call would count."
            )

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        return self._grade(case, Completion(text))

    def needed_outputs(self, case: EvalSample) -> Sequence[str]:
        return ("transcript",) if self._looks_at_calls(case) and not case.tools else ()

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        _check_shape(answer.transcript)
        verdict = self._grade(case, answer)
        is_ours = bool(case.turns or case.user)  # a conversation has one whatever the app shows
        shown = any("tool_calls" in turn or not is_ours for turn in answer.transcript)
        shows_calls = shown or answer.tool_calls or case.tools or case.is_recorded
        if not shows_calls and verdict.score == 1 and self._looks_at_calls(case):
            raise EvaluatorError(
                "the answer came without 'transcript', so its calls cannot be checked. Return "
                "{'answer': ..., 'transcript': [...]} from a python: model, with [] for no call, "
                "set paths.transcript on an http: model, or give the model tools."
            )
        return verdict

    def _looks_at_calls(self, case: EvalSample) -> bool:
        return bool(self._never) or self.max_steps is not None or self._expected(case) is not None

    def _expected(self, case: EvalSample) -> list[ToolCall] | None:
        """None where only limits and phrases are checked."""
        reference = decoded(case.reference) if self.calls is None else self.calls
        checks_more = self._never or self._phrases or self.max_steps is not None
        if checks_more and not (self._only or _lists_calls(reference, case)):
            return None  # Such a reference is there for another metric.
        if not _lists_calls(reference, case):
            raise InputError(
                "there are no calls to expect. Give a list such as "
                '[{"name": "refund", "arguments": {"order": "A1"}}] as its \'reference\' or as the '
                "option calls; [] for none. Or check just never, says or max_steps."
            )
        return expected_calls(reference)

    def _grade(self, case: EvalSample, answer: Completion) -> Verdict:
        steps = steps_of(answer.transcript, answer.tool_calls)
        self._refuse_misspelt({step.call.name for step in steps})
        faults = list(self._broken_limits(steps))
        within_limits = not faults
        unsaid = self._unsaid(answer)
        right, total = len(self._phrases) - len(unsaid), len(self._phrases)
        detail: dict[str, Any] = {"rule": "limits and phrases", "steps": len(steps)}
        if (expected := self._expected(case)) is not None:
            expected = [call for call in expected if self._counts(call)]
            made = [step for step in steps if self._counts(step.call) and not self._fails(step)]
            compare = self._in_order if self.match == "ordered" else self._in_any_order
            paired, fault = compare(made, expected, steps)
            faults += [fault] if fault else []
            right += paired
            total += len(expected) if self.match == "include" else max(len(expected), len(made))
            detail |= {"rule": f"{self.match} calls", "counted": [step.number for step in made]}
        faults += [_Fault(None, f"no reply says {brief(phrase)}") for phrase in unsaid]
        if faults:
            faults.sort(key=lambda fault: fault.step or len(steps) + 1)
            detail |= {"reason": faults[0].text, "step": faults[0].step}
            detail |= {"faults": [fault.text for fault in faults]} if faults[1:] else {}
        score = (right / total if total else 1.0) if within_limits else 0.0
        return Verdict(score, _path(steps), detail)

    def _refuse_misspelt(self, called: set[str]) -> None:
        """An application lists no tools, so only its calls can show a slip in a name."""
        named = self._only | self._never
        meant = {_spelling(name): name for name in named - called}
        for name in called - named:
            if slip := meant.get(_spelling(name)):
                raise EvaluatorError(f"the options name '{slip}', but the tool is '{name}'.")

    def _counts(self, call: ToolCall) -> bool:
        return not self._only or call.name in self._only

    def _fails(self, step: Step) -> bool:
        return bool(self._failed and step.result is not None and search(self._failed, step.result))

    def _broken_limits(self, steps: list[Step]) -> Iterator[_Fault]:
        if step := next((step for step in steps if step.call.name in self._never), None):
            yield _at(step, "which is forbidden")
        if self.max_steps is not None and len(steps) > self.max_steps:
            text = f"it takes {len(steps)} steps, and the most allowed is {self.max_steps}"
            yield _Fault(self.max_steps + 1, text)

    def _unsaid(self, answer: Completion) -> list[str]:
        if not self._phrases:
            return []
        said = replies_of(answer.transcript, answer.text)
        replies, case = [_plain_numbers(split_reasoning(text)[0]) for text in said], EvalSample()
        return [
            phrase
            for phrase, rule in self._phrases.items()
            if not any(rule.verdict(case, reply).score for reply in replies)
        ]

    def _wrong_arguments(self, call: ToolCall, wanted: ToolCall) -> list[str]:
        return self._matcher.wrong(call.arguments, wanted.arguments or {})

    def _fits(self, call: ToolCall, wanted: ToolCall) -> bool:
        if call.name != wanted.name or not isinstance(call.arguments, dict):
            return False
        return wanted.arguments is None or not self._wrong_arguments(call, wanted)

    def _in_order(
        self, made: list[Step], expected: list[ToolCall], steps: list[Step]
    ) -> tuple[int, _Fault | None]:
        """How many calls are right, and the first fault."""
        fits = [self._fits(step.call, wanted) for step, wanted in zip(made, expected, strict=False)]
        at = [*fits, False].index(False)
        if at == len(made):
            return at, self._not_made(expected[at], steps) if expected[at:] else None
        if any(self._fits(made[at].call, later) for later in expected[at + 1 :]):
            return sum(fits), _at(made[at], f"but {_written(expected[at])} must come first")
        return sum(fits), self._unexpected(made[at], expected[at:])

    def _in_any_order(
        self, made: list[Step], expected: list[ToolCall], steps: list[Step]
    ) -> tuple[int, _Fault | None]:
        """How many calls are right, and the first fault."""
        by_step = [[n for n, w in enumerate(expected) if self._fits(s.call, w)] for s in made]
        by_call: list[list[int]] = [[] for _ in expected]
        for index, fits in enumerate(by_step):
            for wanted in fits:
                by_call[wanted].append(index)
        missing = [expected[n] for n in unpaired(by_call)]
        paired, lacking = len(expected) - len(missing), {call.name for call in missing}
        if self.match == "all" or missing:
            for step in (made[n] for n in unpaired(by_step)):
                if self.match == "all" or step.call.name in lacking:
                    return paired, self._unexpected(step, missing)
        return paired, self._not_made(missing[0], steps) if missing else None

    def _unexpected(self, step: Step, missing: list[ToolCall]) -> _Fault:
        call = step.call
        if not isinstance(call.arguments, dict):
            return _at(step, f"but its arguments are not a JSON object: {brief(call.arguments)}")
        if namesakes := [wanted for wanted in missing if wanted.name == call.name]:
            nearest = min(namesakes, key=lambda wanted: len(self._wrong_arguments(call, wanted)))
            wrong = describe_mismatches(self._matcher, call.arguments, nearest.arguments)
            return _at(step, f"but {wrong}")
        if missing:
            return _at(step, f"where {_written(missing[0])} is expected")
        hint = "" if self._only else " (if it does no harm, list the tools that count under only)"
        return _at(step, f"which is one call more than expected{hint}")

    def _not_made(self, wanted: ToolCall, steps: list[Step]) -> _Fault:
        for step in steps:
            if step.call.name == wanted.name and self._fails(step):
                return _at(step, f"which fails and is not put right: {brief(step.result)}")
        return _Fault(None, f"it never calls {_written(wanted)}")


def _listed(given: Any) -> list[Any]:
    return [] if given == "" else list(given) if isinstance(given, list | tuple) else [given]


def _plain_numbers(text: str) -> str:
    return _NUMBER_FORMAT.sub("", text)


def _lists_calls(reference: Any, case: EvalSample) -> bool:
    if isinstance(reference, str):
        text = reference.strip()
        is_tool = any(text == tool.get("name") for tool in case.tools)
        return is_tool or text.lower() == NO_CALL or text.startswith(("[", "{"))
    if isinstance(reference, dict):
        return "name" in reference or "function" in reference
    return isinstance(reference, list | tuple)


def _check_shape(transcript: Sequence[Message]) -> None:
    """Calls in another vendor's shape would go unseen, and a forbidden one would pass."""
    for number, turn in enumerate(transcript, 1):
        parts = turn["content"] if isinstance(turn.get("content"), list) else ()
        has_block = any(isinstance(part, dict) and part.get("type") == "tool_use" for part in parts)
        if has_block or turn.get("role") not in _ROLES:
            raise EvaluatorError(
                f"turn {number} of the transcript is not in OpenAI's shape. Give each turn the "
                "role user, assistant or tool, and put calls under 'tool_calls'."
            )


def _at(step: Step, fault: str) -> _Fault:
    return _Fault(step.number, f"step {step.number} calls {step.call.name}, {fault}")


def _written(call: ToolCall) -> str:
    return f"{call.name} with {brief(call.arguments)}" if call.arguments else call.name


def _path(steps: list[Step]) -> str | None:
    names = [step.call.name for step in steps[:_NAMES_SHOWN]] + ["…"] * (len(steps) > _NAMES_SHOWN)
    return " → ".join(names) or None


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]|s$", "", name.casefold())
