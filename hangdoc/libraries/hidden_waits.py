"""How libraries hide a wait for their workers, from `hidden_waits.yaml`."""

from functools import cache, lru_cache
from pathlib import Path

import msgspec

from hangdoc.formats.yaml_file import load_own


class Waiting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    at: str | None = None
    frames: str | None = None


class Pool(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    packages: tuple[str, ...]
    waits: tuple[Waiting, ...]
    timeouts: dict[str, str]
    work: str
    examples: dict[str, tuple[str, ...]]


@cache
def pools() -> dict[str, Pool]:
    """Return each library by its name."""
    return msgspec.convert(load_own(Path(__file__).with_suffix(".yaml")), dict[str, Pool])


def pool_of(package: str) -> str:
    """Return the name of the library that a package belongs to, or else ""."""
    return next((name for name, pool in pools().items() if package in pool.packages), "")


@lru_cache(maxsize=4096)
def timeout_variable(file: str, function: str) -> str:
    """Return the variable in which this function keeps the timeout of a hidden wait, or else ""."""
    return _timeouts().get(f"{file.rpartition('-packages/')[2]}:{function.rpartition('.')[2]}", "")


@cache
def _timeouts() -> dict[str, str]:
    return {frame: variable for pool in pools().values() for frame, variable in pool.timeouts.items()}
