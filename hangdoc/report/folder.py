"""Write a folder whole or not at all, safely even where another user may change the names around it."""

import errno
import itertools
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

Owner = tuple[int, int]
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW


def publish(out: Path, name: str, files: Mapping[str, bytes], owner: Owner | None) -> Path:
    """Write the files into a new folder `name` under `out`, and return its path.

    A name that is taken gets a number. Raises OSError if the folder cannot be written.
    """
    with ExitStack() as stack:
        parent = _open_distrusting_links(out) if owner else _open(out)
        stack.callback(os.close, parent)
        draft_name = f".draft-{os.urandom(8).hex()}"
        os.mkdir(draft_name, 0o700, dir_fd=parent)
        draft = os.open(draft_name, _FOLDER, dir_fd=parent)
        stack.callback(os.close, draft)
        if owner and (os.fstat(draft).st_uid != os.geteuid() or os.listdir(draft)):
            raise OSError(errno.EPERM, "the new folder was replaced by another")
        try:
            for file, data in files.items():
                _write(draft, file, data, owner)
            if owner:
                os.fchown(draft, *owner)
            return out / _rename(parent, draft_name, name)
        except OSError:
            for file in files:
                with suppress(OSError):
                    os.unlink(file, dir_fd=draft)
            with suppress(OSError):
                os.rmdir(draft_name, dir_fd=parent)
            raise


def renew(path: Path, files: Mapping[str, bytes], owner: Owner | None) -> Path | None:
    """Replace the files of a folder that `publish` has made, each whole or not at all.

    Return its path, or None if it has been removed. Raises OSError if it cannot be written.
    """
    if not os.path.lexists(path):
        return None
    with ExitStack() as stack:
        parent = _open_distrusting_links(path.parent) if owner else _open(path.parent)
        stack.callback(os.close, parent)
        folder = os.open(path.name, _FOLDER, dir_fd=parent)
        stack.callback(os.close, folder)
        if owner and os.fstat(folder).st_uid != owner[0]:
            raise OSError(errno.EPERM, "the folder was replaced by another")
        drafts = {file: f".draft-{os.urandom(8).hex()}" for file in files}
        try:
            for file, draft in drafts.items():
                _write(folder, draft, files[file], owner)
            for file, draft in drafts.items():
                os.rename(draft, file, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            if not os.path.lexists(path):
                return None
            for draft in drafts.values():
                with suppress(OSError):
                    os.unlink(draft, dir_fd=folder)
            raise
        return path


def _open(out: Path) -> int:
    out.mkdir(parents=True, exist_ok=True)
    return os.open(out, os.O_PATH | os.O_DIRECTORY)


def _open_distrusting_links(out: Path) -> int:
    """Create and open `out` one component at a time, following no link that another user could have made.

    A link in a folder of the job's user could lead root anywhere.
    """
    fd = os.open("/", os.O_PATH)
    try:
        for part in out.absolute().parts[1:]:
            with suppress(FileExistsError):
                os.mkdir(part, 0o755, dir_fd=fd)
            folder = os.fstat(fd)
            ours_alone = folder.st_uid in (0, os.geteuid()) and not folder.st_mode & 0o022
            try:
                below = os.open(part, os.O_PATH | os.O_DIRECTORY | (0 if ours_alone else os.O_NOFOLLOW), dir_fd=fd)
            except NotADirectoryError:
                raise OSError(errno.ENOTDIR, f"{part} is a link or a file, not a folder") from None
            os.close(fd)
            fd = below
    except OSError:
        os.close(fd)
        raise
    return fd


def _write(folder: int, name: str, data: bytes, owner: Owner | None) -> None:
    with open(os.open(name, _NEW_FILE, 0o600, dir_fd=folder), "wb") as file:
        file.write(data)
        file.flush()
        if owner:
            os.fchown(file.fileno(), *owner)
        os.fsync(file.fileno())


def _rename(parent: int, draft: str, name: str) -> str:
    numbers = itertools.count(2)
    chosen = name
    while True:
        try:
            os.rename(draft, chosen, src_dir_fd=parent, dst_dir_fd=parent)
            return chosen
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
                raise
            chosen = f"{name}-{next(numbers)}"
