"""The built-in dataset: checked cases with a name, a version and suite-wide defaults."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.lines import LineFile
from evalkeel.base.validation import convert
from evalkeel.suite.case import EvalSample
from evalkeel.suite.dataset import EvalDataset
from evalkeel.suite.prompt import Prompt

_decode = msgspec.json.Decoder(EvalSample).decode
_encode = msgspec.json.Encoder().encode


class EvalSuite(EvalDataset):
    """Cases are kept as JSON lines, on disk when there are many, and decoded as they are used."""

    def __init__(
        self,
        cases: Iterable[EvalSample | Mapping[str, Any]] = (),
        *,
        name: str = "suite",
        version: str | None = None,
        description: str = "",
        evaluator_config: Mapping[str, Any] | None = None,
        prompt: Prompt | None = None,
    ) -> None:
        self.name = name
        self.version = version
        self.description = description
        self.evaluator_config = dict(evaluator_config or {})
        self.prompt = prompt or Prompt()
        self.path: Path | None = None
        self.notes: list[str] = []
        """What the reader wants said once, such as the keys that became metadata."""
        self.filters: dict[str, Any] = {}
        """How this subset was chosen; empty for a whole suite."""
        self._lines = LineFile.spool(_encode(_checked(case)) + b"\n" for case in cases)

    @classmethod
    def from_file(
        cls,
        path: str | PathLike[str],
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        strict: bool = False,
    ) -> "EvalSuite":
        path = Path(path)
        with path.open("rb") as file:
            suite = cls(map(msgspec.json.decode, file), name=path.stem)
        suite.path = path
        return suite

    @classmethod
    def from_dataset(cls, dataset: EvalDataset) -> "EvalSuite":
        if isinstance(dataset, EvalSuite):
            return dataset
        return cls(dataset, name=str(getattr(dataset, "name", type(dataset).__name__)))

    @classmethod
    def from_lines(cls, path: Path) -> "EvalSuite":
        """Open what `write_lines` wrote, without checking it again."""
        suite = cls()
        suite._lines = LineFile.open(path)
        return suite

    def write_lines(self, file: IO[bytes]) -> None:
        self._lines.copy_to(file)

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: int) -> EvalSample:
        return _decode(self._lines[range(len(self))[index]])

    def __iter__(self) -> Iterator[EvalSample]:
        return map(_decode, map(self._lines.__getitem__, range(len(self))))

    def where(self, index: int) -> str:
        """The place of a case, for a message."""
        return f"{self.path or self.name}, row {index + 1} (id '{self[index].id}')"

    def by_model(self) -> dict[str, "EvalSuite"]:
        """The recorded answers of each model, where ids repeat across models; else nothing."""
        return {}

    def filter(
        self,
        *,
        category: Collection[str] = (),
        difficulty: Collection[str] = (),
        tag: Collection[str] = (),
        limit: int | None = None,
    ) -> "EvalSuite":
        given = {"category": category, "difficulty": difficulty, "tag": tag, "limit": limit}
        if not any(given.values()):
            return self

        def matches(case: EvalSample) -> bool:
            return (
                (not category or case.category in category)
                and (not difficulty or case.difficulty in difficulty)
                and (not tag or not set(tag).isdisjoint(case.tags))
            )

        return self.subset(matches, **{key: value for key, value in given.items() if value})

    def subset(self, keep: Callable[[EvalSample], bool], **how: Any) -> "EvalSuite":
        """The cases that `keep` accepts. `how` describes the choice; its `limit` is applied."""
        chosen = islice(filter(keep, self), how.get("limit"))
        subset = copy(self)
        subset._lines = LineFile.spool(_encode(case) + b"\n" for case in chosen)
        subset.filters = self.filters | how
        if not len(subset):
            raise InputError(f"no case of '{self.name}' matches {subset.filters}.")
        return subset


def _checked(item: EvalSample | Mapping[str, Any]) -> EvalSample:
    case = item if isinstance(item, EvalSample) else convert(item, EvalSample, "case")
    return case if case.id else msgspec.structs.replace(case, id=case.content_hash())
