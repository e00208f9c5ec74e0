"""The contract of a channel."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from evalkeel.base.errors import EvalkeelError
from evalkeel.history.alert_log import Alert

_DEFUSED = str.maketrans("<>@", "＜＞＠")
_CUT_MARK = "…"


@dataclass(frozen=True)
class Digest:
    """All that one check has to tell one channel."""

    title: str
    body: str
    alerts: Sequence[Alert] = ()

    def chat_text(self, most_bytes: int) -> str:
        """Title and body, unable to mention anyone, and cut to fit in UTF-8."""
        encoded = defuse(f"{self.title}\n\n{self.body}").encode()
        if len(encoded) <= most_bytes:
            return encoded.decode()
        return encoded[: most_bytes - len(_CUT_MARK.encode())].decode(errors="ignore") + _CUT_MARK


def defuse(text: str) -> str:
    """Every chat service writes its mentions with `<` or `@`."""
    return text.translate(_DEFUSED)


class DeliveryError(EvalkeelError):
    """`retry_after` is the seconds to wait, if another attempt soon may work."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Channel(ABC):
    """Its constructor's parameters are its keys in the settings."""

    @abstractmethod
    def send(self, digest: Digest) -> None:
        """Make one attempt. Any exception is a failed delivery, which is kept and tried again."""
