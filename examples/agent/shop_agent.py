"""An agent under test: it calls its own tool until it has an answer.

evalkeel run orders.jsonl --model python:shop_agent:answer
"""

import json
import os

import aiohttp

from evalkeel import Completion, Failure, ModelError, Usage

SYSTEM = "You answer questions about orders. Look an order up before you say anything about it."
ORDERS = {"A17": "shipped", "B42": "cancelled"}
LOOK_UP = {
    "name": "order_status",
    "description": "The status of one order.",
    "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
}


async def answer(messages, llm: str = "gpt-5.4-mini", max_steps: int = 4) -> Completion:
    messages = [{"role": "system", "content": SYSTEM}, *messages]
    usage = Usage()
    for _ in range(max_steps):
        reply = await chat(llm, messages)
        usage += Usage(reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"])
        message = reply["choices"][0]["message"]
        if not message.get("tool_calls"):
            return Completion(message["content"] or "", usage=usage, served_model=reply["model"])
        messages.append(message)
        for call in message["tool_calls"]:
            status = ORDERS.get(json.loads(call["function"]["arguments"])["id"], "no such order")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": status})
    # Going round in circles is the agent's own doing, so it is scored and is not an error.
    return Completion("", flags=("cut_off",), usage=usage)


async def chat(llm, messages):
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    headers = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
    tools = [{"type": "function", "function": LOOK_UP}]
    body = {"model": llm, "messages": messages, "tools": tools}
    async with aiohttp.request("POST", url, json=body, headers=headers) as response:
        if response.status == 429 or response.status >= 500:
            raise ModelError(f"HTTP {response.status}", Failure.PASSING)
        response.raise_for_status()
        return await response.json()
