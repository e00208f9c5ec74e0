"""A real HTTP server on loopback that stands in for a model service."""

import asyncio
import inspect
import threading
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    request: web.Request

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def chat_reply(content, finish_reason="stop", model="served-1", usage=None, **message):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [
            {
                "index": 0,
                "finish_reason": finish_reason,
                "message": {"role": "assistant", "content": content, **message},
            }
        ],
        "usage": usage or {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


def error_reply(status, message="failed", headers=None, **error):
    return web.json_response(
        {"error": {"message": message, **error}}, status=status, headers=headers
    )


class StandIn:
    """Set `reply` to a function of a `Call`, sync or async.

    It returns the answer's text, a JSON body or an aiohttp response. By default it echoes.
    """

    def __init__(self):
        self.calls = []
        self.in_flight = 0
        self.most_in_flight = 0
        self.reply = lambda call: call.prompt
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.origin = self._run(self._start())
        self.url = f"{self.origin}/v1"

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=1 << 26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        body = await request.json() if request.can_read_body else {}
        call = Call(request.path_qs, dict(request.headers), body, request)
        self.calls.append(call)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = self.reply(call)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.in_flight -= 1
        if isinstance(reply, web.StreamResponse):
            return reply
        return web.json_response(chat_reply(reply) if isinstance(reply, str) else reply)

    def close(self):
        if self._thread.is_alive():
            self._run(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
