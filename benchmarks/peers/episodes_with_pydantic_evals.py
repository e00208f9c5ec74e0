import json
import sys
from pathlib import Path

from counting import add_one
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(base_url=sys.argv[1])), tools=[add_one])


async def ask(prompt):
    return (await agent.run(prompt)).output


rows = map(json.loads, Path("suite.jsonl").read_text().splitlines())
cases = [Case(name=r["id"], inputs=r["prompt"], expected_output=r["reference"]) for r in rows]
dataset = Dataset(name="suite", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(ask, max_concurrency=int(sys.argv[2]))
right = sum(all(a.value for a in case.assertions.values()) for case in report.cases)
Path("right.txt").write_text(str(right))
