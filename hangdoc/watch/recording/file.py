"""The file of a recording: gzip members one after another, each with whole lines of JSON and its own checksum.

The supervisor of `hangdoc run` opens it before the job starts, so this module imports little.
"""

import errno
import fcntl
import os
import stat

from hangdoc.model.errors import HangdocError

NAME = "hangdoc-recording"
"""The original name that the first gzip member carries, by which a recording is known whatever it is called."""
NAME_OFFSET = 10


def is_recording(path: str) -> bool:
    try:
        if not os.path.isfile(path):  # Reading from a pipe would use up its first bytes.
            return False
        with open(path, "rb") as file:
            return _starts_a_recording(file.read(NAME_OFFSET + len(NAME)))
    except OSError:
        return False


def create(path: str) -> int:
    """Return the descriptor of a new recording, which replaces an earlier one. Raise HangdocError if it cannot."""
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o600)
    except OSError as error:
        raise HangdocError(f"cannot record to {path}: {error.strerror}") from None
    try:
        _claim(fd)
    except OSError as error:
        os.close(fd)
        raise HangdocError(f"cannot record to {path}: {error.strerror}") from None
    return fd


def _claim(fd: int) -> None:
    found = os.fstat(fd)
    if not stat.S_ISREG(found.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OSError(errno.EBUSY, "another hangdoc is recording there; give each its own file") from None
    except OSError:
        pass  # Some network file systems have no locks.
    if found.st_size and not _starts_a_recording(os.pread(fd, NAME_OFFSET + len(NAME), 0)):
        raise OSError(errno.EEXIST, "it holds something other than a recording; name another file")
    os.ftruncate(fd, 0)


def _starts_a_recording(start: bytes) -> bool:
    return start.startswith(b"\x1f\x8b") and start[NAME_OFFSET:] == NAME.encode()
