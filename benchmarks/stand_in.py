"""A model server on loopback that echoes a number, cheap enough not to be what is measured.

python -m benchmarks.stand_in PORT [--latency S] [--capacity N] [--flaky SHARE] [--broken N]
"""

import argparse
import asyncio
import random
import re
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import uvloop
from aiohttp import web

NUMBER = re.compile(rb"Repeat this number: (\d+)")
REPLY = (
    b'{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"stand-in","choices":'
    b'[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"%b%b"}}],'
    b'"usage":{"prompt_tokens":12,"completion_tokens":3,"total_tokens":15}}'
)
CALL = (
    b'{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"stand-in","choices":'
    b'[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":null,'
    b'"tool_calls":[{"id":"call_%d","type":"function","function":{"name":"add_one",'
    b'"arguments":"{\\"number\\":%b}"}}]}}],'
    b'"usage":{"prompt_tokens":12,"completion_tokens":3,"total_tokens":15}}'
)
ERROR = b'{"error":{"message":"try again","type":"server_error"}}'


def prompt(number: int) -> str:
    return f"Repeat this number: {number}"


class StandIn:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.padding = (b"Let me think it over. " * options.pad)[: options.pad]
        self.in_flight = 0
        self.calls = 0
        self.luck = random.Random(0)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if request.method == "GET":
            calls, self.calls = self.calls, 0
            return web.Response(text=str(calls))
        self.calls += 1
        found = NUMBER.search(body := await request.read())
        number, options = found[1] if found else b"0", self.options
        if options.broken and int(number) % options.broken == 0:
            return self.respond(ERROR, 500)
        if options.flaky and self.luck.random() < options.flaky:
            return self.respond(ERROR, self.luck.choice([429, 500]))
        if options.capacity and self.in_flight >= options.capacity:
            return self.respond(ERROR, 429, {"Retry-After": "1"})
        if options.latency:
            self.in_flight += 1
            try:
                await asyncio.sleep(options.latency)
            finally:
                self.in_flight -= 1
        if options.steps:
            turns = msgspec.json.decode(body)["messages"]
            results = [turn["content"] for turn in turns if turn["role"] == "tool"]
            number = results[-1].encode() if results else number
            if len(results) < options.steps:
                return self.respond(CALL % (len(results), number))
        return self.respond(REPLY % (self.padding, number))

    @staticmethod
    def respond(body: bytes, status: int = 200, headers: dict | None = None) -> web.Response:
        return web.Response(
            body=body, status=status, headers=headers, content_type="application/json"
        )


@contextmanager
def serving(*flags: object) -> Iterator[str]:
    """The base URL of a stand-in that runs in a process of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "benchmarks.stand_in", str(port), *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def calls_since_last_asked(url: str) -> int:
    with urllib.request.urlopen(url) as reply:
        return msgspec.json.decode(reply.read())


async def serve(options: argparse.Namespace) -> None:
    server = web.Server(StandIn(options).handle, access_log=None)
    await asyncio.get_running_loop().create_server(server, "127.0.0.1", options.port, backlog=1024)
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--latency", type=float, default=0)
    parser.add_argument("--capacity", type=int, help="429 above this many requests in flight")
    parser.add_argument("--flaky", type=float, help="the share that gets a passing 500 or 429")
    parser.add_argument("--broken", type=int, help="every Nth case always gets 500")
    parser.add_argument(
        "--steps", type=int, help="pass the number through the tool add_one N times"
    )
    parser.add_argument("--pad", type=int, default=0, help="bytes of text before the number")
    uvloop.run(serve(parser.parse_args()))
