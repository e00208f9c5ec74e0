"""The reasoning that some services want back on the model's earlier turns, and others refuse.

Turns in a suite are often written by hand, and so have none.
"""

import re
from collections.abc import Callable

from evalkeel.core.completion import Request
from evalkeel.core.message import Message
from evalkeel.runners.http.errors import ServiceError
from evalkeel.runners.providers.chat_api import because, refuses

_ASKS_FOR = {
    "reasoning_content": re.compile(
        r"reasoning_content.{0,60}(must be passed back|is missing)|missing.{0,9}reasoning_content",
        re.IGNORECASE,
    ),
    "extra_content": re.compile(r"missing.{0,9}thought_?signature", re.IGNORECASE),
}
# Google documents this value for calls that Gemini did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
# Empty text counts as missing.
_NO_REASONING = " "


class PastReasoning:
    """Sends the fields as a case has them, until the service asks for one or refuses it."""

    def __init__(self, wanted: str | None, note: Callable[[str, str], None]) -> None:
        self._wanted = {wanted: True} if wanted else {}
        self._told: set[str] = set()
        self._note = note

    def turns(self, request: Request) -> list[Message]:
        turns = request.messages
        for name, wanted in self._wanted.items():
            # A service that has not yet asked is known to want it only where tools are in play.
            if name in self._told or request.tools or any("tool_calls" in turn for turn in turns):
                turns = [_fit(turn, name, wanted) for turn in turns]
        return turns

    def adapt(self, error: ServiceError, sent: list[Message]) -> bool:
        """Learn from a refused request. Says whether it would now be sent differently."""
        if error.status not in (400, 422):
            return False
        for name, asks_for in _ASKS_FOR.items():
            wanted = bool(asks_for.search(error.words[:2000]))
            if not (wanted or refuses(error, name)):
                continue
            # Each field changes once, so a service that wants it both ways cannot cause a loop.
            if name not in self._told:
                self._told.add(name)
                self._wanted[name] = wanted
            if self._wanted[name] == wanted and any(_fit(t, name, wanted) != t for t in sent):
                change = "gets a placeholder where it is missing" if wanted else "is not sent"
                self._note(name, f"{name} of earlier turns {change}, {because(error)}")
                return True
        return False


def _fit(turn: Message, name: str, wanted: bool) -> Message:
    if turn["role"] != "assistant":
        return turn
    calls = turn.get("tool_calls")
    if not wanted:
        bare = _without(turn, name)
        return bare | {"tool_calls": [_without(call, name) for call in calls]} if calls else bare
    if name == "reasoning_content":
        return turn | {name: turn.get(name) or _NO_REASONING}
    # Of parallel calls, only the first is signed.
    return turn | {"tool_calls": [{name: _NO_SIGNATURE} | calls[0], *calls[1:]]} if calls else turn


def _without(fields: Message, name: str) -> Message:
    return {key: value for key, value in fields.items() if key != name}
