"""Run a small local model before and after a change of settings, and catch what it broke."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evalkeel.cli import options, output
from evalkeel.cli.running import watched
from evalkeel.report.terminal.comparison import print_comparison
from evalkeel.report.terminal.runs import print_run
from evalkeel.settings.project import Settings
from evalkeel.workflows.comparing import compare
from evalkeel.workflows.pipeline import EvalPipeline

_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_SUITE = Path(__file__).parents[1] / "starter" / "demo" / "suite.yaml"
_STEPS = {
    "1. The baseline. The model is downloaded the first time.": 48,
    "2. The answers are one word, so someone cuts max_tokens to 5 to save money.": 5,
}
_EXAMPLES = 3


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--model", dest="spec", default=_MODEL, help=f"default: {_MODEL}")


def main(args: Namespace) -> int:
    # A project's other settings would change the story.
    settings = Settings(dir=options.settings_from(args).dir)
    base, new = (_run(heading, limit, args, settings) for heading, limit in _STEPS.items())
    output.note(f"3. Did it get worse? evalkeel compare {base} {new}")
    comparison = compare(base, new, examples=_EXAMPLES, settings=settings)
    if args.json:
        output.emit(comparison)
    else:
        print_comparison(comparison, "en", _EXAMPLES)
    output.note("Next: 'evalkeel serve' shows these runs, and 'evalkeel init' starts your own.")
    return 0


def _run(heading: str, max_tokens: int, args: Namespace, settings: Settings) -> str:
    output.note(heading)
    with watched(settings) as observers:
        report = EvalPipeline(
            _SUITE, args.spec, max_tokens=max_tokens, observers=observers, settings=settings
        ).run()
    if args.json:
        output.emit(report)
    else:
        print_run(report, settings.results_dir / report["run_id"])
    return report["run_id"]
