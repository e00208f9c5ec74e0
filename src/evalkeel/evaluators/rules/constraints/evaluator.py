"""The answer follows instructions that a program can verify."""

from dataclasses import dataclass
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.validation import convert, suggest
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.rules.constraints import layout, lengths, wording
from evalkeel.evaluators.rules.constraints.instruction import Instruction, Outcome

KINDS: dict[str, type[Instruction]] = {
    str(kind.__struct_config__.tag): kind
    for module in (layout, lengths, wording)
    for kind in Instruction.__subclasses__()
    if kind.__module__ == module.__name__
}


@dataclass(kw_only=True, eq=False)
class Constraints(Rule):
    """The score is the share of the instructions that were followed."""

    instructions: list[str | dict[str, Any]]
    """Each is an `id` with its arguments, or the id alone."""
    loose: bool = False
    """Also try without the first line, the last line and asterisks, as IFEval's loose mode does."""

    def __post_init__(self) -> None:
        if not self.instructions:
            raise InputError("'instructions' is empty. Add one, such as punctuation:no_comma.")
        self._instructions = [_read(given) for given in self.instructions]

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        readings = [one for one in (_loosened(text) if self.loose else [text]) if one.strip()]
        results, broken = [], []
        for instruction in self._instructions:
            name, outcome = instruction.__struct_config__.tag, _best(instruction, readings)
            results.append({"id": name, "followed": outcome.followed, "found": outcome.found})
            if not outcome.followed:
                broken.append(str(name))
        return Verdict(
            1 - len(broken) / len(results),
            f"not followed: {', '.join(broken)}" if broken else "all followed",
            {"rule": "loose" if self.loose else "strict", "instructions": results},
            () if readings else (Flag.NO_ANSWER,),
        )


def _read(given: str | dict[str, Any]) -> Instruction:
    # Tables of instructions give every argument of every kind, with null for the unused.
    pairs = [("id", given)] if isinstance(given, str) else given.items()
    arguments = {name: value for name, value in pairs if value is not None}
    name = str(arguments.get("id", ""))
    if name not in KINDS:
        raise InputError(f"unknown instruction id '{name}'. {suggest(name, KINDS)}")
    return convert(arguments, KINDS[name], f"instruction '{name}'")


def _best(instruction: Instruction, readings: list[str]) -> Outcome:
    outcomes = [instruction.check(reading) for reading in readings] or [Outcome(False)]
    return next((outcome for outcome in outcomes if outcome.followed), outcomes[0])


def _loosened(text: str) -> list[str]:
    lines = text.split("\n")
    trimmed = ["\n".join(kept).strip() for kept in (lines, lines[1:], lines[:-1], lines[1:-1])]
    return list(dict.fromkeys(trimmed + [reading.replace("*", "") for reading in trimmed]))
