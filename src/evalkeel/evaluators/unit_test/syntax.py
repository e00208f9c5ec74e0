"""Parse untrusted Python without running it."""

import ast
import warnings


def parse(source: str) -> ast.Module:
    """The tree of source that compiles. Anything else is a `SyntaxError`."""
    with warnings.catch_warnings(action="ignore"):
        try:
            # Only the compiler objects to a `return` outside a function.
            compile(source, "<code>", "exec", dont_inherit=True)
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "nested too deeply") from None


def compiles(source: str) -> bool:
    try:
        parse(source)
    except SyntaxError:
        return False
    return True


def unix_lines(source: str) -> str:
    return source.replace("\r\n", "\n").replace("\r", "\n")
