"""Read in the job's source which `with` statement took a lock, and whether a wait is meant for Ctrl-C."""

import ast
import os
import stat
import warnings
from functools import lru_cache
from typing import NamedTuple

from hangdoc.linux import deadline

LARGEST_SOURCE = 1 << 20


class WithItem(NamedTuple):
    line: int
    expression: str


@lru_cache(maxsize=256)
def enclosing_items(pid: int, file: str, line: int) -> tuple[WithItem, ...]:
    """The `with` items around a line, within its own function, outermost first. Empty if the source is unreadable."""
    node: ast.AST | None = _parse(pid, file)
    items: list[WithItem] = []
    while node:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
            items.clear()
        elif isinstance(node, ast.With | ast.AsyncWith):
            items += [WithItem(item.context_expr.lineno, _name(item.context_expr)) for item in node.items]
        node = next((child for child in ast.iter_child_nodes(node) if _spans(child, line)), None)
    return tuple(items)


def waits_for_interrupt(pid: int, file: str, line: int) -> bool:
    """Return whether this line is a wait that stands alone in a `try` which catches KeyboardInterrupt."""
    node: ast.AST | None = _parse(pid, file)
    while node:
        match node:
            case ast.Try(body=[ast.Expr(value=ast.Call(func=ast.Attribute(attr="wait" | "run_forever"))) as only]):
                caught = (ast.unparse(handler.type) for handler in node.handlers if handler.type)
                if _spans(only, line) and any("KeyboardInterrupt" in names for names in caught):
                    return True
        node = next((child for child in ast.iter_child_nodes(node) if _spans(child, line)), None)
    return False


def _name(expression: ast.expr) -> str:
    """Return the expression's text if it is a dotted name, or else "".

    A call or a subscript could hold a literal that belongs in no report.
    """
    base = expression
    while isinstance(base, ast.Attribute):
        base = base.value
    return ast.unparse(expression) if isinstance(base, ast.Name) else ""


def _spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0))


def read_source(pid: int, file: str) -> bytes:
    """Return a source file as the process sees it, or nothing if it cannot or may not be read."""
    path = f"/proc/{pid}/root{file}" if file.startswith("/") else f"/proc/{pid}/cwd/{file}"
    try:
        # The source may be on the very file system that the job hangs on.
        return deadline.within(deadline.READING, f"the source of process {pid}", lambda: _read(pid, path))
    except (OSError, ValueError):
        return b""


def _parse(pid: int, file: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(read_source(pid, file))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _read(pid: int, path: str) -> bytes:
    found = os.stat(path)
    # The job chose this path: as root, read nothing for it that is not its user's or everyone's.
    permitted = found.st_mode & stat.S_IROTH or found.st_uid == os.stat(f"/proc/{pid}").st_uid
    if not (permitted and stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_SOURCE):
        return b""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
        return source.read(LARGEST_SOURCE)
