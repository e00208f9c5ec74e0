"""Stand-ins for a model that calls tools."""

import json

from tests.support.server import chat_reply


def calling(*calls, content=None, **message):
    """A reply with these calls, each a name and its arguments. As in real logs, the id repeats."""
    written = [
        {
            "id": "call_0",
            "type": "function",
            "function": {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            },
        }
        for name, arguments in calls
    ]
    return chat_reply(content, "tool_calls", tool_calls=written, **message)


def results_in(call):
    return [turn["content"] for turn in call.body["messages"] if turn["role"] == "tool"]


def following(*plan):
    """Make one of these calls at each step, then answer with all the results."""

    def reply(call):
        done = results_in(call)
        return calling(plan[len(done)]) if len(done) < len(plan) else " | ".join(done)

    return reply
