"""Messages, in OpenAI's shape."""

from typing import Any

Message = dict[str, Any]
"""A turn: `role`, `content`, and perhaps `tool_calls` or `tool_call_id`."""
