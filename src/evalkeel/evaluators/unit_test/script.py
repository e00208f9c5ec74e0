"""Turn a case's tests into a script that ends without an error only if they all ran and passed."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate
from textwrap import dedent
from typing import NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.evaluators.unit_test.syntax import parse, unix_lines

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_TEST_NAME = re.compile(r"test|check$|main$|run_?tests?$")
_PYTEST_FIXTURES = ("capsys", "capfd", "caplog", "monkeypatch", "tmp_path", "tmpdir")


class Script(NamedTuple):
    source: str
    lines: list[str]
    """The lines of `source` as the user wrote them."""
    modules: tuple[str, ...]
    """What it imports."""


def write_script(tests: str | tuple[str, ...], function: str | None) -> Script:
    """The script, or an `InputError` for tests that could not run or could not fail."""
    parts = [tests] if isinstance(tests, str) else tests
    source = "\n".join(dedent(unix_lines(part)) for part in parts)
    if not source.strip():
        raise InputError("there are no tests. Add 'tests', such as 'assert add(1, 2) == 3'.")
    try:
        source = "\n".join([source, *_missing_calls(parse(source), function)])
        tree = parse(source)
    except SyntaxError as error:
        raise InputError(f"the tests are not Python: {error.msg} (line {error.lineno}).") from None
    _refuse_if_vacuous(tree, function)
    _refuse_fixtures(tree)
    return Script(_watched(source, tree), source.split("\n"), _modules(tree))


def _names_used(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _reachable(tree: ast.Module) -> ast.Module:
    """The statements that run, with the definitions that they name, directly or not."""
    live = [node for node in tree.body if not isinstance(node, _Definition)]
    waiting = {node.name: node for node in tree.body if isinstance(node, _Definition)}
    for node in live:  # It grows on the way.
        live += [waiting.pop(name) for name in _names_used(node) if name in waiting]
    return ast.Module(live, [])


def _missing_calls(tree: ast.Module, function: str | None) -> Iterator[str]:
    """A call of each test function that nothing names, and of each class of tests."""
    used = _names_used(tree)
    test_classes = {"TestCase", "IsolatedAsyncioTestCase"}
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            # Even one that is handed to unittest's own runner, which raises nothing on failure.
            bases = {ast.unparse(base).rpartition(".")[2] for base in node.bases}
            if node.name.startswith("Test") or bases & test_classes:
                test_classes.add(node.name)
                yield f"__run_class__({node.name})"
        elif isinstance(node, _Function) and node.name not in used and _TEST_NAME.match(node.name):
            yield f"__run_test__({node.name}, {_argument(node, function)})"


def _argument(test: _Function, function: str | None) -> str:
    needed = len(test.args.posonlyargs) + len(test.args.args) - len(test.args.defaults)
    if any("parametrize" in ast.unparse(decorator) for decorator in test.decorator_list):
        return ""
    if needed > 1 or (needed and not function):
        raise InputError(
            f"nothing calls '{test.name}' in the tests. Call it, or let it take no argument, or "
            "only the function that 'test_function' names."
        )
    return str(function) if needed else ""


def _refuse_if_vacuous(tree: ast.Module, function: str | None) -> None:
    live = _reachable(tree)
    nodes = list(ast.walk(live))
    if not any(map(_can_fail, nodes)):
        raise InputError("the tests assert nothing. Write them as 'assert add(1, 2) == 3'.")
    for node in nodes:
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple):
            raise InputError(
                f"line {node.lineno} of the tests asserts a tuple, which is always true. "
                "Remove the outer brackets."
            )
    if any(isinstance(node, _Definition) and node.name == function for node in tree.body):
        raise InputError(f"the tests define '{function}' in place of the answer's. Remove it.")
    mentioned = _names_used(live) | {n.attr for n in nodes if isinstance(n, ast.Attribute)}
    if function and not mentioned & {function, "candidate"}:
        raise InputError(f"the tests never use '{function}'. Check 'test_function'.")


def _refuse_fixtures(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if (isinstance(node, ast.Attribute) and node.attr == "fixture") or (
            isinstance(node, ast.arg) and node.arg in _PYTEST_FIXTURES
        ):
            raise InputError(
                f"line {node.lineno} of the tests needs a pytest fixture, and there are none. "
                "Call a plain function, or use unittest.mock."
            )


def _can_fail(node: ast.AST) -> bool:
    match node:
        case ast.Assert() | ast.Raise():
            return True
        case ast.Call(func=ast.Attribute(attr=method)):
            return method.startswith(("assert", "fail", "raises"))
    return False


def _modules(tree: ast.Module) -> tuple[str, ...]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add(node.module or ".")
    return tuple(sorted(names - {"solution"}))


def _watched(source: str, tree: ast.Module) -> str:
    """The source with each call's result passed through `__seen__`. No line moves."""
    text = source.encode()
    starts = [0, 0, *accumulate(len(line) + 1 for line in text.split(b"\n"))]
    insertions = []
    for call in _calls(tree):
        opening = b"(lambda: " if _ends_the_script(call) else b"__seen__("
        insertions.append((starts[call.lineno] + call.col_offset, opening))
        insertions.append((starts[call.end_lineno or 0] + (call.end_col_offset or 0), b")"))
    pieces, position = [], 0
    for offset, inserted in sorted(insertions):
        pieces += [text[position:offset], inserted]
        position = offset
    return b"".join([*pieces, text[position:]]).decode()


def _ends_the_script(call: ast.Call) -> bool:
    """Whether it is a test runner or an exit with success, which would skip the tests left."""
    match call:
        case ast.Call(ast.Attribute(ast.Name("unittest" | "pytest"), "main")):
            return True
        case ast.Call(ast.Attribute(ast.Name("sys"), "exit"), [] | [ast.Constant(0)]):
            return True
        case ast.Call(ast.Attribute(ast.Name("sys"), "exit"), [ast.Call() as inner]):
            return _ends_the_script(inner)
    return False


def _calls(tree: ast.AST) -> Iterator[ast.Call]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Call):
            yield node
        # Positions inside f-strings are unreliable before Python 3.12.
        if not isinstance(node, ast.JoinedStr):
            waiting += ast.iter_child_nodes(node)
