"""Messages in OpenAI's shape, and the typed parts that they are made of."""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec

Message = dict[str, Any]
"""A turn: `role` and `content`, which is text, null or a list of `Part`.

An assistant's turn may add `tool_calls`. A tool's result is a turn with the role `tool` and a
`tool_call_id`. Vendors add keys of their own, which must be sent back as they came.
"""


class TextPart(TypedDict):
    type: Literal["text"]
    text: str


class ImageUrl(TypedDict):
    url: str
    detail: NotRequired[str]


class ImagePart(TypedDict):
    type: Literal["image_url"]
    image_url: ImageUrl


Part = TextPart | ImagePart


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    """A request by the model to call a tool."""

    name: str
    arguments: Any
    """The decoded JSON, or the model's text where it is not JSON."""


class Passage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What an application retrieved. It has a text, an id or both."""

    text: str | None = None
    id: str | None = None
    score: float | None = None


def text_of(content: str | list[Part] | None) -> str:
    """The text in a message's content."""
    if isinstance(content, list):
        parts: list[Any] = content
        return "".join(text_of(p.get("text") if isinstance(p, dict) else p) for p in parts)
    return "" if content is None else str(content)
