import json
import sys
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

client = AsyncOpenAI(base_url=sys.argv[1])


async def ask(prompt):
    messages = [{"role": "user", "content": prompt}]
    reply = await client.chat.completions.create(model="m", messages=messages)
    return reply.choices[0].message.content


rows = map(json.loads, Path("suite.jsonl").read_text().splitlines())
cases = [Case(name=r["id"], inputs=r["prompt"], expected_output=r["reference"]) for r in rows]
dataset = Dataset(name="suite", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(ask, max_concurrency=int(sys.argv[2]))
right = sum(all(a.value for a in case.assertions.values()) for case in report.cases)
Path("right.txt").write_text(str(right))
