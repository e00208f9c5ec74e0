"""Tell an answer's usage examples from the code that its tests depend on."""

import ast
import symtable
from collections.abc import Iterator, Set
from typing import NamedTuple

from evalkeel.evaluators.sandbox.syntax import Definition, names_in, parse

_Import = ast.Import | ast.ImportFrom
# What only a program that is started by hand does.
_INTERACTIVE = ("input", "sys.stdin", "sys.argv", "unittest.main", "pytest.main", "doctest.testmod")
_MAX_STATEMENTS = 1000


class _Effects(NamedTuple):
    reads: set[str]
    """Global names, also those that are read only when a function in the statement is called."""
    binds: set[str]
    changes: set[str]
    """Global names whose values it may replace or alter."""
    hands_over: set[str]
    """Global names that it passes to a call made for its effect."""
    is_interactive: bool


def without_examples(program: str, wanted: Set[str], support: tuple[str, ...] = ()) -> str:
    """The program less the statements that only show or try the `wanted` definitions.

    A statement that could change what they do is never an example. No line moves.
    """
    try:
        body = parse(program).body
        if all(isinstance(node, Definition | _Import) for node in body):
            return program
        before = [node for source in support for node in parse(source).body]
        if len(before + body) > _MAX_STATEMENTS:
            return program
        examples = _Program(before + body, wanted).examples()
    except (SyntaxError, RecursionError):
        return program
    lines = program.encode().split(b"\n")
    for node in reversed([node for node in body if node in examples]):
        first, last = node.lineno - 1, (node.end_lineno or 0) - 1
        rest = lines[last][node.end_col_offset :]
        kept = lines[first][: node.col_offset] + b"(" + b"\n" * (last - first) + b")" + rest
        lines[first : last + 1] = kept.split(b"\n")
    return b"\n".join(lines).decode()


class _Program:
    def __init__(self, body: list[ast.stmt], wanted: Set[str]) -> None:
        self._effects = {node: _effects(node) for node in body}
        self._definitions = {node.name: node for node in body if isinstance(node, Definition)}
        self._imported = {
            name for node in body if isinstance(node, _Import) for name in self._effects[node].binds
        }
        self._wanted = {name for e in self._effects.values() for name in e.binds & wanted}
        self._wanted -= self._imported

    def _called(self, node: ast.stmt) -> list[ast.stmt]:
        """The definitions that the statement may run, short of the wanted ones."""
        found, seen = [node], set(self._wanted)
        for caller in found:  # It grows on the way.
            names = self._effects[caller].reads - seen
            seen |= names
            found += [self._definitions[name] for name in names if name in self._definitions]
        return found[1:]

    def _is_interactive(self, parts: list[ast.stmt]) -> bool:
        return any(self._effects[part].is_interactive for part in parts)

    def _changes(self, parts: list[ast.stmt]) -> set[str]:
        if self._is_interactive(parts):
            return set()
        changed = {name for part in parts for name in self._effects[part].changes}
        handed = {name for part in parts for name in self._effects[part].hands_over}
        return (changed | handed - self._definitions.keys()) - self._imported

    def _needed(self, parts: dict[ast.stmt, list[ast.stmt]]) -> set[ast.stmt]:
        """The statements that make or change the wanted names, or anything those read."""
        makers: dict[str, list[ast.stmt]] = {}
        for node, effects in self._effects.items():
            changes = self._changes(parts.get(node, []))
            for name in effects.binds | changes:
                makers.setdefault(name, []).append(node)
        needed = [node for name in self._wanted for node in makers.pop(name, ())]
        for node in needed:  # It grows on the way.
            needed += [maker for n in self._effects[node].reads for maker in makers.pop(n, ())]
        return set(needed)

    def examples(self) -> set[ast.stmt]:
        parts = {
            node: [node, *self._called(node)]
            for node in self._effects
            if not isinstance(node, Definition)
        }
        needed = self._needed(parts)
        spare = [node for node in parts if node not in needed]
        examples, results = set(), set(self._wanted)
        for node in spare:
            reads = {name for part in parts[node] for name in self._effects[part].reads}
            if reads & results or self._is_interactive(parts[node]) or _tries(parts[node]):
                examples.add(node)
                results |= self._effects[node].binds | self._changes([node])
        # What prepares an example, and serves nothing else, is a part of it.
        shown = {name for node in examples for name in self._effects[node].reads}
        kept = {n for node in self._effects.keys() - spare for n in self._effects[node].reads}
        for node in reversed(spare):
            reads, binds, *_ = self._effects[node]
            prepares = (binds | self._changes([node])) & shown and not binds & kept
            if node in examples or prepares:
                examples.add(node)
                shown |= reads
            else:
                kept |= reads
        return examples


def _tries(parts: list[ast.stmt]) -> bool:
    """Whether the statement asserts, or tries another of the answer's functions on an input."""
    match parts:
        case [ast.Assert(), *_] | [ast.Expr(ast.Call(ast.Name(), [_, *_])), _, *_]:
            return True
    return False


def _is_interactive(node: ast.stmt) -> bool:
    for part in ast.walk(node):
        match part:
            case ast.Attribute(ast.Name(owner), name) if f"{owner}.{name}" in _INTERACTIVE:
                return True
            case ast.Call(ast.Name(name)) if name in _INTERACTIVE:
                return True
    return False


def _effects(node: ast.stmt) -> _Effects:
    tables = [top := symtable.symtable(ast.unparse(node), "<answer>", "exec")]
    for table in tables:  # It grows on the way.
        tables += table.get_children()
    symbols = [s for table in tables for s in table.get_symbols() if table is top or s.is_global()]
    names = {symbol.get_name() for symbol in symbols}
    binds = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    declared = {s.get_name() for s in symbols if s.is_declared_global()}
    reads = {s.get_name() for s in symbols if s.is_referenced()} | declared
    changes = declared | names.intersection(_altered(node))
    return _Effects(
        reads, binds, changes, names.intersection(_handed_over(node)), _is_interactive(node)
    )


def _handed_over(node: ast.stmt) -> Iterator[str]:
    for part in ast.walk(node):
        match part:
            case ast.Expr(ast.Call(callee, arguments)) if ast.unparse(callee) != "print":
                yield from (name for argument in arguments for name in _root(argument))


def _altered(node: ast.stmt) -> Iterator[str]:
    """The names whose attributes or items are set, or whose methods are called for an effect."""
    for part in ast.walk(node):
        match part:
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                yield from _root(part)
            case ast.Expr(ast.Call(ast.Attribute(owner))):
                yield from _root(owner)
            case ast.Expr(ast.Call(ast.Name("setattr"), [owner, *_])):
                yield from names_in(owner)


def _root(node: ast.expr) -> Iterator[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id
