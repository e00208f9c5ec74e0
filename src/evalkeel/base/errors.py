"""The errors that users see, and the exit status that each one means."""

import importlib
from collections.abc import Mapping
from enum import IntEnum
from types import ModuleType
from typing import Any

FAULTS_SHOWN = 50


class ExitStatus(IntEnum):
    OK = 0
    QUALITY_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


class EvalkeelError(Exception):
    """A problem with a message written for the user; commands print it without a traceback."""

    exit_status = ExitStatus.INCOMPLETE


class InputError(EvalkeelError, ValueError):
    """Bad input or settings. Each fault says what is wrong, where, and how to mend it."""

    exit_status = ExitStatus.BAD_INPUT

    @property
    def faults(self) -> tuple[str, ...]:
        return self.args

    def __str__(self) -> str:
        if len(self.faults) == 1:
            return self.faults[0]
        lines = [f"{len(self.faults)} faults:", *(f"- {f}" for f in self.faults[:FAULTS_SHOWN])]
        if len(self.faults) > FAULTS_SHOWN:
            lines.append(f"... and {len(self.faults) - FAULTS_SHOWN} more")
        return "\n".join(lines)

    def at(self, where: str) -> "InputError":
        """The same faults, each led by its place."""
        return InputError(*(f"{where}: {fault}" for fault in self.faults))


class RunStopped(EvalkeelError):
    """A run ended early and can be resumed. `report` covers its rows, if it could be written."""

    def __init__(self, message: str, report: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed. It comes with the '{extra}' extra: "
            f'pip install "evalkeel[{extra}]"'
        ) from error
