from pathlib import Path

import pytest

from evalkeel import EvalSuite, InputError
from tests.support.files import write_jsonl


def load(content, name="s.jsonl", **options):
    """A suite from a file's text, its bytes, or JSONL rows."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        write_jsonl(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return EvalSuite.from_file(path, **options)


def faults(content, name="s.jsonl", **options):
    with pytest.raises(InputError) as caught:
        load(content, name, **options)
    return caught.value.faults
