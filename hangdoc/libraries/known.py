"""Load the libraries' YAML files, each at most once, and only when it is asked for."""

from functools import cache
from pathlib import Path

from hangdoc.formats.yaml_file import load_own
from hangdoc.libraries.schema import Library

FOLDER = Path(__file__).parent


def libraries() -> list[Library]:
    """Return every library, in the order of their files' names."""
    return [_load(path) for path in _files().values()]


def library_named(name: str) -> Library:
    """Return the library whose file has this name, or else one of which nothing is known."""
    return _load(_files()[name]) if name in _files() else Library(name)


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


@cache
def _load(path: Path) -> Library:
    return load_own(path, Library)
