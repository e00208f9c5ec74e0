"""Transcripts in OpenAI's shape, for tests of what reads them."""

import json


def called(name, result, **arguments):
    """A call and its result. Every call has the same id, as in some real logs."""
    call = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]


def episode(*steps):
    return {"transcript": [turn for step in steps for turn in step]}
