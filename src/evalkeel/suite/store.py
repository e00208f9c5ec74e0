"""Checked cases as JSON lines, each with a unique id and its place in the source."""

import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from evalkeel.base import limits
from evalkeel.base.errors import InputError
from evalkeel.base.lines import LineFile
from evalkeel.core.case import EvalSample
from evalkeel.suite.readers.keys import KeyColumn
from evalkeel.suite.readers.rows import RowReader, Rows, check_nesting
from evalkeel.suite.readers.spellings import INDEX, RECORDED

# A fault that many cases share, such as a missing judge, is said once after this many.
_PLACES_PER_FAULT = 10
_MAX_FAULTY_ROWS = 10_000

_encode = msgspec.json.Encoder().encode
decode_case = msgspec.json.Decoder(EvalSample).decode


@dataclass(frozen=True)
class CaseStore:
    lines: LineFile
    numbers: Sequence[int]
    unit: str = "case"
    """What `numbers` counts: the lines, rows or cases of the source."""
    models: Sequence[str | None] = ()
    """The model of each case, if ids repeat across models."""


@dataclass
class Collector:
    """Gathers the sound cases of a source, and every fault of the rest."""

    reader: RowReader
    source: str
    unit: str
    keys: KeyColumn | None = None
    """Settles the keys of a file. Those of Python objects are taken as they are."""
    _faults: dict[str, list[int]] = field(default_factory=dict)
    _numbers: "array[int]" = field(default_factory=lambda: array("q"))
    _models: list[str | None] = field(default_factory=list)
    _first: dict[str, int] = field(default_factory=dict)
    _by_model: dict[tuple[str, str], int] = field(default_factory=dict)
    _repeats: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    _only_numbered: int = 0

    def collect(self, rows: Rows) -> CaseStore:
        lines = LineFile.spool(self._lines(rows))
        if self.keys and self.keys.is_doubtful:
            self.keys.own_name = self.reader.own_name
            lines = LineFile.spool(self._settled(lines, self.keys))
        return CaseStore(lines, self._numbers, self.unit, self._models if self._by_model else ())

    def faults(self) -> list[str]:
        if unmatched := self.reader.unmatched_columns():
            return [f"{self.source}: {fault}" for fault in unmatched]
        return list_faults(self._faults, lambda number: f"{self.source}, {self.unit} {number}")

    def notes(self) -> list[str]:
        notes = self.reader.notes() + list(self.keys.notes if self.keys else ())
        if self._only_numbered:
            notes.append(f"rows that hold only their number are left out: {self._only_numbered}.")
        if count := self._repeats.total():
            notes.append(
                f"rows with no id that repeat an earlier input and reference: {count:,}. "
                "They are kept, with -2, -3 and so on after the id."
            )
        return notes

    def _lines(self, rows: Rows) -> Iterator[bytes]:
        read, faulty = self.reader.read, 0
        for number, row in rows:
            try:
                if isinstance(row, InputError):
                    raise row
                if self.reader.is_only_numbered(row):
                    self._only_numbered += 1
                    continue
                line = self._line(read(row), number)
            except RecursionError:
                self._faults.setdefault(limits.TOO_DEEP, []).append(number)
            except InputError as error:
                for fault in error.faults:
                    self._faults.setdefault(fault, []).append(number)
                if (faulty := faulty + 1) == _MAX_FAULTY_ROWS:
                    self._faults[f"reading stopped after {faulty:,} faulty rows."] = [number]
                    return
            else:
                yield line
                if len(self._numbers) > limits.MAX_CASES:
                    raise InputError(f"it has over {limits.MAX_CASES:,} cases. Split it.")

    def _settled(self, lines: LineFile, keys: KeyColumn) -> Iterator[bytes]:
        for line, number in zip(lines, self._numbers, strict=True):
            try:
                yield _encode(keys.settle(decode_case(line))) + b"\n"
            except InputError as error:
                self._faults.setdefault(error.faults[0], []).append(number)
                yield line

    def _line(self, case: EvalSample, number: int) -> bytes:
        model = _model_of(case) if case.is_recorded else None
        if not case.id:
            case = replace(case, id=self._derived_id(case, model))
        line = _encode(case) + b"\n"
        if (
            case.metadata
            or case.evaluator_config
            or case.metrics
            or case.messages
            or case.tools
            or (isinstance(case.reference, dict | list))
        ):
            check_nesting(line)
        index = len(self._numbers)
        if self._first.setdefault(case.id, index) != index:
            if (earlier := self._taken(case.id, model)) is not None or model is None:
                place = self._numbers[earlier or 0]
                raise InputError(
                    f"duplicate id '{case.id}': {self.unit} {place} has it too. Change one."
                )
            self._by_model[case.id, model] = index
        if self.keys:
            self.keys.see(case)
        self._numbers.append(number)
        self._models.append(model)
        return line

    def _taken(self, case_id: str, model: str | None) -> int | None:
        """The earlier case with this id, unless the two are answers of different models."""
        if (first := self._first.get(case_id)) is None:
            return None
        if model is None or self._models[first] in (None, model):
            return first
        return self._by_model.get((case_id, model))

    def _derived_id(self, case: EvalSample, model: str | None) -> str:
        variables = self.reader.variables
        if not (case.prompt or case.messages or variables):
            variables = case.metadata.keys() - {*RECORDED, INDEX}
        derived = case.content_hash(variables)
        if self._taken(derived, model) is None:
            return derived
        self._repeats[derived, model] += 1
        return f"{derived}-{self._repeats[derived, model] + 1}"


def _model_of(case: EvalSample) -> str | None:
    model = case.metadata.get("model")
    return None if model in (None, "") else sys.intern(str(model))


def list_faults(places: Mapping[str, Sequence[int]], where: Callable[[int], str]) -> list[str]:
    """Each fault at each of its places, in the order of the places."""
    lines = []
    for fault, numbers in places.items():
        if len(numbers) > _PLACES_PER_FAULT:
            first, more = numbers[0], len(numbers) - 1
            lines.append((first, f"{where(first)} and {more} more cases: {fault}"))
        else:
            lines += [(number, f"{where(number)}: {fault}") for number in numbers]
    return [line for _, line in sorted(lines)]
