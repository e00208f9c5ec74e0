"""Print the JSON Schema of a suite or of evalkeel.yaml, for an editor to check and complete."""

import json
from argparse import ArgumentParser, Namespace

from evalkeel.cli import output
from evalkeel.suite.schema import settings_schema, suite_schema

_SCHEMAS = {"suite": suite_schema, "settings": settings_schema}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=_SCHEMAS, default="suite")


def main(args: Namespace) -> int:
    schema = _SCHEMAS[args.kind]()
    if args.json:
        output.emit(schema)
    else:
        print(json.dumps(schema, indent=2))  # ASCII survives any console's encoding
    return 0
