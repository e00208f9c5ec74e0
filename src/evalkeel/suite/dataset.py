"""The contract for a source of cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalkeel.core.case import EvalSample


class EvalDataset(ABC):
    """Write `__len__` and `__getitem__`. An item is an `EvalSample`, or a dict with its keys."""

    @property
    def required_fields(self) -> Sequence[str]:
        """Keys that every item must have, beyond a prompt or messages."""
        return ()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> EvalSample | Mapping[str, Any]: ...

    def __iter__(self) -> Iterator[EvalSample | Mapping[str, Any]]:
        return (self[index] for index in range(len(self)))
