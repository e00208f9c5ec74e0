"""The floor: requests and a comparison, with no retries, checks or record."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url, concurrency):
    cases = map(json.loads, Path("suite.jsonl").read_text().splitlines())
    right = []

    async def work(session):
        for case in cases:
            body = {"model": "m", "messages": [{"role": "user", "content": case["prompt"]}]}
            async with session.post(f"{url}/chat/completions", json=body) as reply:
                answer = (await reply.json())["choices"][0]["message"]["content"]
            right.append(answer == case["reference"])

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(concurrency)))
    Path("right.txt").write_text(str(sum(right)))


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
