"""Prompts x models x settings, each as a run of its own."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from evalkeel.base.errors import InputError, RunStopped
from evalkeel.base.loop import block_on
from evalkeel.record.meta import RunMeta
from evalkeel.record.summary import Report
from evalkeel.run.engine import Observer
from evalkeel.run.plan import Plan
from evalkeel.settings.models import ModelSpec
from evalkeel.settings.project import Settings
from evalkeel.suite.prompt import Prompt
from evalkeel.workflows.pipeline import Dataset, EvalPipeline, load_suite
from evalkeel.workflows.recorded import run_ids
from evalkeel.workflows.running import budget_of

log = logging.getLogger(__name__)


class Matrix:
    """Every cell is checked at once, so a fault in the last costs no call in the first."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        *,
        run_id: str | None = None,
        observers: Iterable[Observer] = (),
        dry: bool = False,
    ) -> None:
        if not settings.model:
            raise InputError("name a model, such as --model openai:gpt-5.4-mini.")
        suite, budget = load_suite(dataset, settings), budget_of(settings)
        cells = list(_cells(settings))
        self.cells: list[tuple[EvalPipeline, Plan, RunMeta]] = []
        for (spec, prompt), own_id in zip(cells, run_ids(run_id, len(cells)), strict=True):
            pipeline = EvalPipeline(
                suite, spec, prompt=prompt, observers=observers, settings=settings
            )
            pipeline.budget = budget
            self.cells.append((pipeline, *block_on(pipeline.prepare(own_id, dry=dry))))

    def run(self) -> Iterator[Report | RunStopped]:
        """Each cell's report as it finishes. One that is stopped does not stop the others."""
        while self.cells:
            pipeline, plan, meta = self.cells.pop(0)  # frees a local model before the next loads
            try:
                yield block_on(pipeline.start(plan, meta))
            except RunStopped as stopped:
                yield stopped
            except KeyboardInterrupt:
                if waiting := [meta.model_info.name for *_, meta in self.cells]:
                    log.warning("these were not started: %s.", "; ".join(waiting))
                raise


def _cells(settings: Settings) -> Iterator[tuple[ModelSpec, Prompt | None]]:
    """A cell's name, and so its series, tells it from the others in the matrix."""
    prompts = [Prompt.from_file(Path(path)) for path in settings.prompt]
    if len({prompt.name for prompt in prompts}) < len(prompts):
        raise InputError("two prompts have the same name. Rename one of the files.")
    variations = [
        dict(zip(settings.vary, values, strict=True)) for values in product(*settings.vary.values())
    ]
    specs = _distinct([settings.model_spec(entry) for entry in settings.model])
    choices: Sequence[Prompt | None] = prompts if prompts else (None,)
    for spec, prompt, varied in product(specs, choices, variations):
        marks = [prompt.name] if prompt and len(prompts) > 1 else []
        marks += [f"{key}={value}" for key, value in varied.items()]
        name = f"{spec.label} ({', '.join(marks)})" if marks else spec.name
        yield replace(spec, name=name, options=spec.options | varied), prompt


def _distinct(specs: Sequence[ModelSpec]) -> list[ModelSpec]:
    labels = Counter(spec.label for spec in specs)
    named = [s if labels[s.label] == 1 else replace(s, name=s.name or s.model) for s in specs]
    for label, count in Counter(spec.label for spec in named).items():
        if count > 1:
            raise InputError(f"the model '{label}' is listed twice. Give each a 'name' of its own.")
    return named
