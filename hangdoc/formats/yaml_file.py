"""Load YAML that a user wrote: safely, within limits, and with the line and field of any fault."""

import os
import re
import stat
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from hangdoc.model.errors import HangdocError

LARGEST = 256 << 10
DEEPEST = 16
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
PASTING_SLIPS = {
    b"```": "remove the Markdown fence",
    "\N{NO-BREAK SPACE}".encode(): "replace its no-break spaces with plain ones",
    b"\n\t": "indent with spaces, not tabs",
}

Shape = TypeVar("Shape")
Field = tuple[str | int, ...]


def load_own(path: Path, shape: type[Shape]) -> Shape:
    """Load a file that ships with hangdoc, without the checks for a user's: the tests have checked it."""
    return msgspec.convert(_plain(yaml.compose(path.read_bytes(), Loader=LOADER)), shape)


def _plain(node: Any) -> object:
    """Return what `yaml.load` would, in less time: a watcher reads dozens of files as it starts."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: _plain(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each) for each in node.value]
    return node.value if node.tag.endswith(":str") else yaml.constructor.SafeConstructor().construct_object(node)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Field, int] = {(): 1}
        data = self._read()
        try:
            self._check_nesting(data)
            self._note_lines(yaml.compose(data, Loader=LOADER), ())
            self.content = yaml.load(data, Loader=LOADER)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            problem = ", ".join(filter(None, (error.context, error.problem)))
            problem += "".join(f"; {hint}" for sign, hint in PASTING_SLIPS.items() if sign in data)
            raise HangdocError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}") from None
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            raise HangdocError(f"{path}:{line}: not text ({error.reason}); save it as UTF-8") from None
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            raise HangdocError(f"{path}:1: not valid YAML: {error}") from None

    def convert(self, shape: type[Shape]) -> Shape:
        try:
            return msgspec.convert(self.content, shape, strict=False)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at ")
            field: Field = tuple(name or int(index) for name, index in re.findall(r"\.([\w-]+)|\[(\d+)]", place))
            if named := re.fullmatch(r"Object (?:contains (unknown)|missing required) field `(.*)`", problem):
                raise self.fault((*field, named[2]), "no such field" if named[1] else "is missing") from None
            raise self.fault(field, problem[0].lower() + problem[1:]) from None

    def fault(self, field: Field, problem: str) -> HangdocError:
        line = next(self._lines[field[:size]] for size in range(len(field), -1, -1) if field[:size] in self._lines)
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in field).lstrip(".")
        return HangdocError(f"{self.path}:{line}: {name + ': ' if name else ''}{problem}")

    def _read(self) -> bytes:
        try:
            mode = os.stat(self.path).st_mode
            if not stat.S_ISREG(mode):
                raise HangdocError(f"{self.path} is not a regular file")
            with self.path.open("rb") as file:
                data = file.read(LARGEST + 1)
        except OSError as error:
            raise HangdocError(f"cannot read {self.path}: {error.strerror}") from None
        if len(data) > LARGEST:
            raise HangdocError(f"{self.path} is larger than the limit of {LARGEST >> 10} KiB")
        return data

    def _check_nesting(self, data: bytes) -> None:
        """Refuse deep nesting and aliases. It reads the parser's events, so it runs before anything recurses."""
        depth = 0
        for event in yaml.parse(data, Loader=LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            where = f"{self.path}:{event.start_mark.line + 1 if event.start_mark else 1}"
            if depth > DEEPEST:
                raise HangdocError(f"{where}: nested deeper than the limit of {DEEPEST} levels")
            if isinstance(event, yaml.AliasEvent):
                raise HangdocError(f"{where}: aliases (*{event.anchor}) are not allowed; write the value out")

    def _note_lines(self, node: yaml.Node | None, field: Field) -> None:
        if isinstance(node, yaml.MappingNode):
            entries = [(str(key.value), key, value) for key, value in node.value]
        else:
            entries = [(i, v, v) for i, v in enumerate(node.value)] if isinstance(node, yaml.SequenceNode) else []  # type: ignore[misc]
        for name, start, value in entries:
            repeated = (*field, name) in self._lines
            self._lines[(*field, name)] = start.start_mark.line + 1
            if repeated:
                raise self.fault((*field, name), "is given twice")
            self._note_lines(value, (*field, name))
