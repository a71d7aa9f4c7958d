"""Everything that the ranks do to their shared folder, each under a deadline.

It needs only what NFS has: an atomic mkdir and rename, and listings that catch up. Every method but those that remove
raises `deadline.NoAnswer`, an OSError, if the folder's file system has stopped answering.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from hangdoc.formats.valid_text import encoded
from hangdoc.linux import deadline

LARGEST_FILE = 256 << 20
NOBODY = 65534

Result = TypeVar("Result")


class SharedFolder:
    def __init__(self, out: Path) -> None:
        self._out = out

    def names_in(self, folder: Path) -> list[str]:
        """Return the names of the finished files in a folder, or none if it cannot be listed."""

        def names() -> list[str]:
            try:
                return sorted(name for name in os.listdir(folder) if not name.startswith("."))
            except OSError:
                return []

        return self._do(names)

    def refresh(self) -> None:
        """Make NFS check what it has cached of the folder, such as that a name in it does not exist."""

        def reopen() -> None:
            with suppress(OSError):
                os.close(os.open(self._out, os.O_RDONLY | os.O_DIRECTORY))

        self._do(reopen)

    def put(self, path: Path, content: object) -> None:
        """Write a file so that it appears whole."""
        data, draft = encoded(content, msgspec.msgpack.encode), path.with_name(f".{path.name}")

        def write() -> None:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as file:
                file.write(data)
            draft.rename(path)

        self._do(write)

    def get(self, path: Path, shape: type[Result]) -> Result | None:
        """Return what a file holds, or None if it is missing or holds something else."""

        def read() -> bytes:
            with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                if os.fstat(file.fileno()).st_size <= LARGEST_FILE:
                    return file.read()
            return b""

        data = self._do(read)
        try:
            return msgspec.msgpack.decode(data, type=shape)
        except (msgspec.MsgspecError, ValueError):
            return None

    def make(self, folder: Path, exist_ok: bool) -> None:
        def mkdir() -> None:
            self._out.mkdir(parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=exist_ok)

        self._do(mkdir)

    def is_ours(self, folder: Path) -> bool:
        """Return whether only this user can write to a folder. No other user must be able to have a job ended."""

        def check() -> bool:
            with suppress(OSError):
                found, user = os.lstat(folder), os.geteuid()
                # NFS may map root to nobody.
                return (found.st_uid == user or (user, found.st_uid) == (0, NOBODY)) and not found.st_mode & 0o022
            return False

        return self._do(check)

    def remove(self, path: Path) -> None:
        """Remove a file or a whole folder, as far as that can be done."""
        with suppress(OSError):
            self._do(lambda: shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink())

    def remove_if_empty(self, *folders: Path) -> None:
        """Remove these folders in turn, as long as each is empty."""
        with suppress(OSError):
            for folder in folders:
                self._do(folder.rmdir)

    def _do(self, work: Callable[[], Result]) -> Result:
        return deadline.within(deadline.WRITING, self._out, work)
