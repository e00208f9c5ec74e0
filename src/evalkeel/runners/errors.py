"""How a call to a model fails."""

from enum import Enum, auto

from evalkeel.base.errors import EvalkeelError
from evalkeel.base.redaction import redact


class Failure(Enum):
    CASE = auto()
    """This request can never work, such as an overlong prompt. Others may."""
    PASSING = auto()
    THROTTLED = auto()
    UNREACHABLE = auto()
    TIMEOUT = auto()
    FATAL = auto()
    """No request can work until the user acts: a bad key, no quota, a spent budget."""


class ModelError(EvalkeelError):
    """A call gave no answer. `failure` decides whether it is retried or stops the run."""

    def __init__(
        self, message: str, failure: Failure = Failure.CASE, retry_after: float | None = None
    ) -> None:
        super().__init__(redact(message))
        self.failure = failure
        self.retry_after = retry_after
