"""Read a case's tests: refuse those that could not run or fail, and plan how the rest are run."""

import ast
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from textwrap import dedent
from typing import NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.evaluators.sandbox.sandbox import Section
from evalkeel.evaluators.sandbox.syntax import (
    Definition,
    Function,
    names_in,
    parse,
    unix_lines,
)

_ENTRY_POINT = re.compile(r"check|main|run_?tests?")
_PYTEST_FIXTURE = re.compile(
    r"cap(?:sys|fd)(?:binary)?|caplog|capteesys|monkeypatch|tmp(?:_path|dir)(?:_factory)?"
    r"|request|recwarn|subtests|pytestconfig|record_\w*property"
)
_PYTEST_HOOK = re.compile(r"(?:setup|teardown)_(?:module|function|class)|pytest\w+|__test__")
_RUNNERS = ("unittest.main", "pytest.main")
_EXITS = ("sys.exit", "exit", "quit", "SystemExit")


class Script(NamedTuple):
    sections: tuple[Section, ...]
    lines: list[str]
    """As the user wrote them."""
    modules: tuple[str, ...]
    """What it imports."""
    inputs: frozenset[str]
    """The names that it may take from the answer."""
    checks_itself: bool
    """Whether it asserts outside the tests that a framework collects."""
    candidate_names: tuple[str, ...]
    """The parameters of tests that stand for the answer's function."""
    needs_pytest: str | None
    """What only pytest can run, if there is any such thing."""
    has_plain_classes: bool


def write_script(tests: str | tuple[str, ...], function: str | None) -> Script:
    """The script, or an `InputError` for tests that could not run or could not fail."""
    entries = [dedent(unix_lines(part)) for part in ([tests] if isinstance(tests, str) else tests)]
    source = "\n".join(entries)
    if not source.strip():
        raise InputError("there are no tests. Add 'tests', such as 'assert add(1, 2) == 3'.")
    try:
        tree = parse(source)
    except SyntaxError as error:
        raise InputError(f"the tests are not Python: {error.msg} (line {error.lineno}).") from None
    outline = _Outline(tree, function)
    outline.refuse_lost_tests()
    starts = list(accumulate((entry.count("\n") + 1 for entry in entries), initial=1))
    groups = _split(tree.body, starts)
    plans = [outline.plan(group) for group in groups]
    script = [node for plan in plans for node in plan.script]
    collected = [node for plan in plans for node in plan.collected]
    candidate_names = {name for test in _tests_in(collected) for name in outline.candidate(test)}
    is_given = bool(candidate_names) or any(f"({function})" in c for p in plans for c in p.calls)
    _refuse_if_vacuous(tree, outline.reachable(script + collected), function, is_given)
    lines = _watched(source, tree, outline.imported).split("\n")
    edges = [0, *(_first_line(group[0]) - 1 for group in groups[1:]), len(lines)]
    sections = (
        Section("\n".join([""] * start + lines[start:end] + plan.calls), plan.helpers)
        for plan, (start, end) in zip(plans, pairwise(edges), strict=True)
    )
    return Script(
        tuple(sections),
        source.split("\n"),
        _modules(outline.nodes),
        frozenset(_inputs(outline.nodes)),
        any(map(_can_fail, ast.walk(outline.reachable(script)))),
        tuple(sorted(candidate_names)),
        next(outline.pytest_features(collected), None),
        any(map(outline.is_plain_class, collected)),
    )


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _split(body: list[ast.stmt], entry_starts: list[int]) -> list[list[ast.stmt]]:
    """Start a new section wherever a test would replace an earlier one of the same name."""
    groups: list[list[ast.stmt]] = [[]]
    lines: dict[str, int] = {}
    for node in body:
        if isinstance(node, Definition) and _may_be_test(node):
            if (earlier := lines.get(node.name, 0)) and earlier >= groups[-1][0].lineno:
                # The helpers and constants of its entry go with it.
                start = entry_starts[bisect_right(entry_starts, node.lineno) - 1]
                moved = [other for other in groups[-1] if earlier < start <= other.lineno]
                del groups[-1][len(groups[-1]) - len(moved) :]
                groups.append(moved)
            lines[node.name] = node.lineno
        groups[-1].append(node)
    return groups


def _may_be_test(node: Definition) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any(_tests_in(node.body))
    return node.name.startswith("test") or bool(_ENTRY_POINT.fullmatch(node.name))


def _may_start(node: Function) -> bool:
    return _may_be_test(node) or bool(node.decorator_list or _PYTEST_HOOK.fullmatch(node.name))


def _tests_in(body: list[ast.stmt]) -> Iterator[Function]:
    """The test functions, and the test methods of the classes."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _tests_in(node.body)
        elif isinstance(node, Function) and node.name.startswith(("test", "runTest")):
            yield node


def _flat(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements, with those in `if`, `try` and loops, but not those in definitions."""
    for node in body:
        inner = [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.stmt)]
        if not isinstance(node, Definition) and any(map(_holds_test, inner)):
            yield from _flat(inner)
        else:
            yield node


def _holds_test(node: ast.AST) -> bool:
    return any(isinstance(part, Definition) and _may_be_test(part) for part in ast.walk(node))


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _required(function: Function) -> list[str]:
    arguments = [*function.args.posonlyargs, *function.args.args]
    return [a.arg for a in arguments[: len(arguments) - len(function.args.defaults)]]


class _Plan(NamedTuple):
    script: list[ast.stmt]
    """What runs as the section is run."""
    calls: list[str]
    """Of entry points, such as `check`, that nothing calls."""
    collected: list[ast.stmt]
    """The definitions that are left to a framework."""
    helpers: tuple[str, ...]
    """Functions that are named like tests, but which the script calls."""


class _Outline:
    def __init__(self, tree: ast.Module, function: str | None) -> None:
        self._tree, self._function = tree, function
        self.nodes = nodes = list(ast.walk(tree))
        self._classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
        self._methods = {member for node in self._classes for member in node.body}
        self._definitions: dict[str, list[Definition]] = {}
        self._uses: dict[str, list[int]] = {}
        self.imported: dict[str, str] = {}
        """The full name of each imported name."""
        for node in _flat(tree.body):
            if isinstance(node, Definition):
                self._definitions.setdefault(node.name, []).append(node)
        # A function that nothing calls does not call what it names.
        roots = [n for n in tree.body if not isinstance(n, Function) or _may_start(n)]
        for part in ast.walk(self.reachable(roots)):
            if isinstance(part, ast.Name):
                self._uses.setdefault(part.id, []).append(part.lineno)
        for part in nodes:
            if isinstance(part, ast.Import | ast.ImportFrom):
                origin = f"{part.module}." if isinstance(part, ast.ImportFrom) else ""
                self.imported |= {a.asname or a.name: origin + a.name for a in part.names}
        # Fixtures are functions, and `parametrize` and `fixture(name=…)` give names as text.
        self._fixtures = {n.name for n in nodes if isinstance(n, Function) and n.decorator_list}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if _last_name(call.func) in ("parametrize", "fixture"):
                self._fixtures |= set(re.findall(r"\w+", " ".join(self._labels(call))))

    def _labels(self, call: ast.Call) -> Iterator[str]:
        for label in (*call.args[:1], *(k.value for k in call.keywords if "name" in str(k.arg))):
            computed = bool(names_in(label))
            yield from _parameters_in(self._tree) if computed else [ast.unparse(label)]

    def reachable(self, roots: list[ast.stmt]) -> ast.Module:
        """The statements, with the definitions that they name, directly or not."""
        live, waiting = list(roots), dict(self._definitions)
        for node in live:  # It grows on the way.
            live += [found for name in names_in(node) for found in waiting.pop(name, ())]
        return ast.Module(live, [])

    def plan(self, body: list[ast.stmt]) -> _Plan:
        script, calls, helpers = [], [], []
        collected: list[ast.stmt] = []
        called = set(_plain_calls(body))
        for node in _flat(body):
            if not isinstance(node, Definition):
                script.append(node)
            elif isinstance(node, ast.ClassDef):
                collected += [node] if node.bases or _may_be_test(node) else []
            elif node.name.startswith("test"):
                is_helper = self._is_named(node) and self._unknown(node)
                if node.name in called or is_helper:
                    helpers.append(node.name)
                else:
                    collected.append(node)
            elif _ENTRY_POINT.fullmatch(node.name) and not self._is_fixture(node):
                if not self._is_named(node):
                    script.append(node)
                    given = "".join(str(self._function) for _ in self.candidate(node))
                    calls.append(f"__finish__({node.name}({given}))")
            elif _may_start(node):
                collected.append(node)
        return _Plan(script, calls, collected, tuple(helpers))

    def _is_fixture(self, node: Function) -> bool:
        return any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)

    def _is_named(self, node: Definition) -> bool:
        """Whether anything uses this definition, and not another of the same name."""
        lines = [other.lineno for other in self._definitions.get(node.name, [node])]
        start = 0 if node.lineno == lines[0] else node.lineno
        end = next((line for line in lines if line > node.lineno), float("inf"))
        own = range(node.lineno, (node.end_lineno or 0) + 1)
        return any(start <= n < end and n not in own for n in self._uses.get(node.name, ()))

    def _unknown(self, test: Function) -> list[str]:
        """The parameters that no framework would fill."""
        if any("patch" in ast.unparse(decorator) for decorator in test.decorator_list):
            return []
        names = _required(test)[test in self._methods :]
        return [n for n in names if n not in self._fixtures and not _PYTEST_FIXTURE.fullmatch(n)]

    def candidate(self, test: Function) -> list[str]:
        """The parameter that gets the answer's function, if one does."""
        if any(test in node.body for node in self._classes if self._framework_base(node)):
            return []
        unknown = self._unknown(test) if test.name.startswith("test") else _required(test)
        if len(unknown) > bool(self._function):
            raise InputError(
                f"nothing calls '{test.name}' in the tests, and no fixture gives it "
                f"'{unknown[-1]}'. Call it, define the fixture, or let it take only the function "
                "that 'test_function' names."
            )
        return unknown

    def _framework_base(self, node: ast.ClassDef) -> str | None:
        """The class of unittest's that it derives from."""
        bases = [ast.unparse(base) for base in node.bases]
        for base in bases:  # It grows on the way.
            if (name := self.imported.get(base, base)).endswith("TestCase") and (
                base not in self._definitions
            ):
                return name
            parents = (b for other in self._classes if other.name == base for b in other.bases)
            bases += set(map(ast.unparse, parents)) - set(bases)
        return None

    def is_plain_class(self, node: ast.stmt) -> bool:
        """Whether it is a class of tests in pytest's style."""
        return (
            isinstance(node, ast.ClassDef)
            and node.name.startswith("Test")
            and not self._framework_base(node)
            and bool(node.bases or any(_tests_in(node.body)))
        )

    def pytest_features(self, collected: list[ast.stmt]) -> Iterator[str]:
        if any(name.partition(".")[0] == "pytest" for name in self.imported.values()):
            yield "import pytest"
        names = {node.name for node in self.nodes if isinstance(node, Function)}
        hooks = filter(_PYTEST_HOOK.fullmatch, names | self._uses.keys())
        yield from (f"define {name}" for name in sorted(hooks))
        for test in _tests_in(collected):
            if names := set(filter(_PYTEST_FIXTURE.fullmatch, _required(test))):
                yield f"use the fixture {min(names)}"
            if test in self._methods and self.candidate(test):
                yield f"give the method {test.name} a parameter"
        for node in filter(self.is_plain_class, self._classes):
            if any(map(self.is_plain_class, node.body)):
                yield f"nest classes in {node.name}"

    def refuse_lost_tests(self) -> None:
        """Refuse tests that their framework would pass over in silence."""
        for node in self._classes:
            for reason in self._reasons_not_run(node):
                raise InputError(
                    f"tests in class '{node.name}' (line {node.lineno}) would never run: {reason}."
                )
        for test in _tests_in(list(_flat(self._tree.body))):
            if _yields(test) and not self._is_fixture(test) and not self._is_named(test):
                raise InputError(f"'{test.name}' in the tests would never run. Remove its 'yield'.")
        for check in self._tree.body:
            # An unused helper takes what it checks as parameters. A test has none.
            if not isinstance(check, Function) or _required(check) or _may_start(check):
                continue
            if not self._is_named(check) and any(map(_can_fail, ast.walk(check))):
                raise InputError(
                    f"'{check.name}' in the tests would never run. Call it, or start its name "
                    "with 'test'."
                )

    def _reasons_not_run(self, node: ast.ClassDef) -> Iterator[str]:
        tests = list(_tests_in([n for n in node.body if isinstance(n, Function)]))
        base = self._framework_base(node)
        for name, count in Counter(test.name for test in tests).items():
            if count > 1:
                yield f"two are named '{name}'. Rename one"
        if base and "Asyncio" not in base and any(type(t) is ast.AsyncFunctionDef for t in tests):
            yield "they are async. Derive it from unittest.IsolatedAsyncioTestCase"
        attributes = (part.attr for part in self.nodes if isinstance(part, ast.Attribute))
        if base or not tests or self._is_named(node) or node.name in attributes:
            return
        if not node.name.startswith("Test"):
            yield "its name must start with 'Test', or it must derive from unittest.TestCase"
        elif any(getattr(member, "name", "") in ("__init__", "__new__") for member in node.body):
            yield "pytest passes over a class with a constructor. Use setup_method"
        elif not any(map(_has_test_name, tests)):
            yield "only a unittest.TestCase has runTest. Name the method test_…"
        elif any(node in c.body and not self.is_plain_class(c) for c in self._classes):
            yield "pytest does not look inside the class around it. Move it out"


def _has_test_name(test: Function) -> bool:
    return test.name.startswith("test")


def _yields(node: ast.AST) -> bool:
    inner = (n for n in ast.iter_child_nodes(node) if not isinstance(n, Definition | ast.Lambda))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, inner))


def _plain_calls(body: list[ast.stmt]) -> Iterator[str]:
    """The functions that are sure to be called, with nothing to catch their failure."""
    for node in body:
        match node:
            case ast.Expr(ast.Call(ast.Name(name))):
                yield name
            case ast.If(test) if ast.unparse(test) == "__name__ == '__main__'":
                yield from _plain_calls(node.body)


def _parameters_in(tree: ast.AST) -> set[str]:
    return {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def _inputs(nodes: list[ast.AST]) -> set[str]:
    read, own = set(), set()
    for node in nodes:
        match node:
            case ast.Name(name, ast.Load()) | ast.Attribute(ast.Name("solution"), name):
                read.add(name)
            case ast.Name(name) | ast.arg(name):
                own.add(name)
            case ast.ImportFrom("solution", aliases):
                read |= {alias.name for alias in aliases}
    return read - own


def _refuse_if_vacuous(
    tree: ast.Module, live: ast.Module, function: str | None, is_given: bool
) -> None:
    nodes = list(ast.walk(live))
    if not any(map(_can_fail, nodes)):
        raise InputError("the tests assert nothing. Write them as 'assert add(1, 2) == 3'.")
    for node in nodes:
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple):
            raise InputError(
                f"line {node.lineno} of the tests asserts a tuple, which is always true. "
                "Remove the outer brackets."
            )
    if any(isinstance(node, Definition) and node.name == function for node in tree.body):
        raise InputError(f"the tests define '{function}' in place of the answer's. Remove it.")
    named = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "name")}
    if function and not is_given and not named & {function, "candidate"}:
        raise InputError(f"the tests never use '{function}'. Check 'test_function'.")


def _can_fail(node: ast.AST) -> bool:
    match node:
        case ast.Assert() | ast.Raise():
            return True
        case ast.Attribute(attr=name) | ast.Call(ast.Name(name)):
            return name.startswith(("assert", "fail", "raises", "warns", "deprecated_call"))
    return False


def _modules(nodes: list[ast.AST]) -> tuple[str, ...]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add(node.module or ".")
        elif isinstance(node, ast.Call) and _last_name(node.func) == "importorskip":
            names |= {str(a.value) for a in node.args[:1] if isinstance(a, ast.Constant)}
    return tuple(sorted(names - {"solution"}))


def _watched(source: str, tree: ast.Module, imported: dict[str, str]) -> str:
    """The source with each call's result passed through `__seen__`. No line moves.

    A framework's `main` and an exit with success are switched off: they would skip what is left.
    """
    text = source.encode()
    starts = [0, 0, *accumulate(len(line) + 1 for line in text.split(b"\n"))]
    edits = []
    # unittest.main(exit=False) ends nothing, and tests may read what it returns.
    read = set()
    for node in _outside_f_strings(tree):
        if isinstance(node, ast.Assign | ast.Attribute) and isinstance(node.value, ast.Call):
            read |= {node.value for keyword in node.value.keywords if keyword.arg == "exit"}
        elif isinstance(node, ast.Call):
            is_off = node not in read and _ends_the_script(node, imported)
            opening = b"(0 and " if is_off else b"__seen__("
            edits.append((starts[node.lineno] + node.col_offset, 0, opening))
            edits.append((starts[node.end_lineno or 0] + (node.end_col_offset or 0), 0, b")"))
        elif isinstance(node, ast.Raise) and _ends_the_script(node.exc, imported):
            edits.append((starts[node.lineno] + node.col_offset, len("raise"), b"0 and"))
    pieces, position = [], 0
    for offset, replaced, inserted in sorted(edits):
        pieces += [text[position:offset], inserted]
        position = offset + replaced
    return b"".join([*pieces, text[position:]]).decode()


def _ends_the_script(node: ast.expr | None, imported: dict[str, str]) -> bool:
    match node:
        case ast.Call(ast.Name(first) | ast.Attribute(ast.Name(first)) as callee, arguments):
            rest = f".{callee.attr}" if isinstance(callee, ast.Attribute) else ""
            name = imported.get(first, first) + rest
            successes = (ast.unparse(a) == "0" or _ends_the_script(a, imported) for a in arguments)
            return name in _RUNNERS or (name in _EXITS and all(successes))
    return False


def _outside_f_strings(tree: ast.AST) -> Iterator[ast.AST]:
    """The nodes outside f-strings, within which positions are unreliable before Python 3.12."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, ast.JoinedStr):
            waiting += ast.iter_child_nodes(node)
