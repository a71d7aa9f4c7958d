"""Make data fit to be written as UTF-8, though a path, an argument or a name in it was not.

hangdoc holds such a name as `os.fsdecode` gives it, so that the file can still be opened.
"""

from collections.abc import Callable
from typing import Any

import msgspec


def encoded(value: object, encode: Callable[[Any], bytes] = msgspec.json.encode) -> bytes:
    """Return the value as JSON, or as `encode` writes it, with each byte that is not UTF-8 shown as an escape."""
    try:
        return encode(value)
    except UnicodeEncodeError:
        return encode(_escaped(msgspec.to_builtins(value, builtin_types=(bytes,))))


def _escaped(value: object) -> object:
    if isinstance(value, dict):
        return {_escaped(key): _escaped(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
