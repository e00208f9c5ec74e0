"""Check a suite, its prompt and its evaluators, and list every fault. No model is called."""

from argparse import ArgumentParser, Namespace

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import redact
from evalkeel.cli import options, output
from evalkeel.report.text import count, one_line
from evalkeel.workflows.validating import Validation, validate

_LEVELS = ("easy", "medium", "hard")
_CATEGORIES_SHOWN = 40


def configure(parser: ArgumentParser) -> None:
    options.add_suite(parser)
    options.add_prompt(parser)
    options.add_scoring(parser)
    parser.add_argument("--base-url", metavar="URL", help="for the judges on this command line")


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    try:
        found = validate(options.suite_path(settings), settings)
    except InputError as error:
        if args.json:
            output.emit({"valid": False, "faults": [redact(fault) for fault in error.faults]})
        raise
    if args.json:
        output.emit({"valid": True, **found})
    else:
        _print(found)
    return 0


def _print(found: Validation) -> None:
    from evalkeel.report.terminal.console import show, table

    rows = [
        [one_line(name), count(sum(levels.values())), *(count(levels.get(k, 0)) for k in _LEVELS)]
        for name, levels in found["categories"].items()
    ]
    hidden = len(rows) - _CATEGORIES_SHOWN
    title = " ".join(filter(None, (found["name"], found["version"])))
    cases = f"{found['cases']:,} case{'' if found['cases'] == 1 else 's'}"
    show(
        f"{title} is valid: {cases}, hash {found['hash']}\n",
        table(["category", "cases", *_LEVELS], rows[:_CATEGORIES_SHOWN]),
        *([f"... and {hidden:,} more categories"] if hidden > 0 else []),
        "\nScored by: " + ", ".join(f"{name} {n:,}" for name, n in found["evaluators"].items()),
    )
