"""Pass every piece of free text in a record through a function, whatever fields the model gains."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import fields, replace

T = TypeVar("T", bound=Struct)
# hangdoc's own words, which scripts compare.
_FIXED = ("id", "family", "taken", "when", "fingerprint", "tracker", "devices", "catches", "library", "signal")
_NAMES = frozenset(
    {"frames", "function", "file", "key_frames", "op", "logs", "limit_of", "links"}
    | {"collectives", "dumps", "group"}
    | {"host", "hosts", "users", "packages", "versions", "kernel", "gpus", "job_id", "title"}
)


def rewrite(record: T, change: Callable[[str], str], change_name: Callable[[str], str] | None = None) -> T:
    """`change_name`, if given, takes the place of `change` for the names of code, files, ops, versions and hosts."""
    done: dict[object, Any] = {}

    def visit(value: Any, change: Callable[[str], str]) -> Any:
        if isinstance(value, dict):
            return {visit(key, change): visit(each, change) for key, each in value.items()}
        if isinstance(value, list):
            return [visit(each, change) for each in value]
        if not value or not isinstance(value, str | tuple | Struct):
            return value
        # Threads share most of their frames. Only flat values are cheap to hash.
        flat = isinstance(value, str) or (isinstance(value, tuple) and type(value[0]).__name__ == "Frame")
        if flat and (value, change) in done:
            return done[value, change]
        changed: object
        if isinstance(value, str):
            changed = change(value)
        elif isinstance(value, tuple):
            changed = tuple(visit(each, change) for each in value)
        else:
            ways = {
                name: change_name if change_name and name in _NAMES else change for name in _text_fields(type(value))
            }
            changed = replace(value, **{name: visit(getattr(value, name), way) for name, way in ways.items()})
        if flat:
            done[value, change] = changed
        return changed

    result: T = visit(record, change)
    return result


@cache
def _text_fields(kind: type[Struct]) -> list[str]:
    return [field.name for field in fields(kind) if field.name not in _FIXED and _holds_text(field.type)]


def _holds_text(kind: object) -> bool:
    """Return whether a field of this type can hold free text. A Literal cannot: its arguments are values, not types."""
    return kind is str or (isinstance(kind, type(Struct))) or any(map(_holds_text, get_args(kind)))
