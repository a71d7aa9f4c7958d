"""The signatures and bystanders in force: hangdoc's own, and the user's, which are checked as they are loaded."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from hangdoc.diagnose.matching import bystander_check, example
from hangdoc.diagnose.matching.match_scope import match_scope_of
from hangdoc.diagnose.matching.matcher import Matcher
from hangdoc.diagnose.matching.signature import FORMAT, Signature
from hangdoc.diagnose.matching.wording import PLACEHOLDER
from hangdoc.diagnose.threads import catalogued
from hangdoc.diagnose.threads.catalogued import Listed
from hangdoc.diagnose.threads.job import Job
from hangdoc.diagnose.verdict.judge import starts
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.formats.patterns import pattern_fault
from hangdoc.formats.places import signature_folders
from hangdoc.formats.yaml_file import YamlFile, load_own
from hangdoc.libraries import known
from hangdoc.libraries.schema import Library
from hangdoc.model.errors import HangdocError

BUILT_IN = Path(__file__).parents[2] / "signatures"
MOST_FILES = 1000


class Entry(NamedTuple):
    signature: Signature
    path: Path
    users: bool
    """Whether the user supplied it; False for a built-in signature."""


class Catalogue:
    """The built-in signatures and the user's. A user's signature or bystander replaces a built-in one with its id."""

    def __init__(self, paths: Iterable[str | Path] = ()) -> None:
        self._users: dict[str, Entry] = {}
        self._users_bystanders: list[Listed] = []
        for path in dict.fromkeys(file for given in paths for file in files(Path(given))):
            file = YamlFile(path)
            signature = check(file)
            if not isinstance(signature, Signature):
                self._users_bystanders += signature
                continue
            if signature.id in self._users:
                raise file.fault(("id",), f"{signature.id} is also the id of {self._users[signature.id].path}")
            self._users[signature.id] = Entry(signature, path, True)

    @classmethod
    def for_user(cls, paths: Iterable[str | Path] = ()) -> "Catalogue":
        """Load the signatures in the user's configuration directory and those at `paths`."""
        return cls([*signature_folders(), *paths])

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return self._users | {name: entry for name, entry in _built_in().items() if name not in self._users}

    @cached_property
    def bystanders(self) -> tuple[Listed, ...]:
        replaced = {entry.state.id for entry in self._users_bystanders}
        return (*self._users_bystanders, *(entry for entry in catalogued.built_in() if entry.state.id not in replaced))

    def faults(self) -> Iterator[tuple[Signature, bool]]:
        """Yield the signatures whose findings can end a job. Those are hangdoc's own, whatever the user has added."""
        return ((entry.signature, False) for entry in _built_in().values() if entry.signature.fault)

    def __iter__(self) -> Iterator[tuple[Signature, bool]]:
        return ((entry.signature, entry.users) for entry in self.entries.values())


@cache
def _built_in() -> dict[str, Entry]:
    entries = (Entry(load_own(path, Signature), path, False) for path in files(BUILT_IN))
    return {entry.signature.id: entry for entry in entries}


def files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path.absolute()]
    found = sorted(
        file.absolute() for file in path.rglob("*") if file.suffix in (".yaml", ".yml") and file.name[0] != "."
    )
    if len(found) > MOST_FILES:
        raise HangdocError(f"{path} holds {len(found)} signature files, and the limit is {MOST_FILES}")
    return found


def check(file: YamlFile) -> Signature | list[Listed]:
    """Return the file's signature or bystanders, once it is valid and matches its own examples.

    Raises HangdocError with the path, the line and the field at fault.
    """
    if file.path.resolve().parent == known.FOLDER.resolve():
        return bystander_check.check(file, Library)
    if not isinstance(file.content, dict):
        raise file.fault((), "a signature is a mapping that starts with `format: 1`")
    version = file.content.get("format")
    if str(version).isdigit() and str(version) != str(FORMAT):
        raise file.fault(("format",), f"this hangdoc reads format {FORMAT}, not {version}; upgrade hangdoc")
    if "bystanders" in file.content:
        return bystander_check.check(file)
    signature = file.convert(Signature)
    if not (signature.ring or any(not condition.optional for condition in signature.threads)):
        raise file.fault(("threads",), "a signature needs a `ring`, or a thread that is not optional")
    _check_patterns(file, signature)
    _check_names(file, signature)
    job = Job(example.snapshot(signature.example))
    waits = Waits(job)
    matcher = Matcher(job, match_scope_of(waits, starts(waits)[0], [], job.snapshot.observed))
    if not matcher.matches([(signature, True)]):
        raise file.fault(("example",), "".join(matcher.notes) or "the signature does not match its own example")
    return signature


def _check_patterns(file: YamlFile, signature: Signature) -> None:
    for group, conditions in (("threads", signature.threads), ("none", signature.none)):
        for index, condition in enumerate(conditions):
            for part, pattern in condition.patterns():
                if problem := pattern_fault(pattern):
                    raise file.fault((group, index, part), problem)


def _check_names(file: YamlFile, signature: Signature) -> None:
    names: set[str] = set()
    for group, conditions in (("threads", signature.threads), ("none", signature.none)):
        for index, condition in enumerate(conditions):
            for field in ("held_by", "unlike", "waits_like", "called_by"):
                other = getattr(condition, field)
                if other and other not in names and (field, other) != ("held_by", condition.name):
                    raise file.fault((group, index, field), f"no thread above is named {other}")
            if group == "threads" and condition.name in (*names, "event", "ring"):
                raise file.fault((group, index, "name"), f"the name {condition.name} is taken")
            names |= {condition.name} if group == "threads" else set()
    names |= {"event"} if signature.history else set()
    for index, name in enumerate(signature.blame):
        if name not in names and not (name == "ring" and signature.ring):
            raise file.fault(("blame", index), f"nothing is named {name}")
    for field in ("summary", "remedy", "library_remedy"):
        for name, _ in PLACEHOLDER.findall(getattr(signature, field) or ""):
            if name not in (*names, "library"):
                raise file.fault((field,), f"nothing is named {name}, as {{{name}}} needs")
