import sys
from pathlib import Path

from counting import add_one
from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import exact
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef

dataset = json_dataset("suite.jsonl", FieldSpec(input="prompt", target="reference"))
(log,) = eval(
    Task(dataset=dataset, solver=[use_tools(ToolDef(add_one)), generate()], scorer=exact()),
    model="openai-api/openai/m",
    model_base_url=sys.argv[1],
    max_connections=int(sys.argv[2]),
    display="plain",
)
if log.results:
    score = log.results.scores[0]
    Path("right.txt").write_text(str(round(score.metrics["mean"].value * score.scored_samples)))
