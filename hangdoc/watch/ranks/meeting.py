"""The hidden folder in which the ranks of one run find each other's rounds.

No clocks are compared. Whatever was there when this rank first looked belongs to an earlier run.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from hangdoc.watch.ranks.shared_folder import SharedFolder

ROUND, GONE, WATCHERS = "round-", "gone-", "watchers"


class Meeting:
    """Its methods raise OSError if the folder cannot be used, unless they say otherwise."""

    def __init__(self, out: Path, run: str, size: int) -> None:
        key = f"{os.geteuid()} {size} {run}".encode(errors="replace")
        self.files = SharedFolder(out)
        self.folder = out / f".ranks-{zlib.crc32(key):08x}{zlib.crc32(key[::-1]):08x}"
        self.size = size
        self.token = os.urandom(8).hex()
        """Tells this rank's files from the others'."""
        self._earlier: set[str] | None = None
        self._last = 0
        with suppress(OSError):
            self._names()

    def sign_in(self) -> None:
        """Tell the other ranks that this one is watched, so that its answer is worth waiting for."""
        self._make()
        self.files.make(self.folder / WATCHERS, exist_ok=True)
        self.files.put(self.folder / WATCHERS / self.token, True)

    def sign_out(self) -> None:
        """Take that back, and leave no folder behind if no round was ever called. It raises nothing."""
        self.files.remove(self.folder / WATCHERS / self.token)
        self.files.remove_if_empty(self.folder / WATCHERS, self.folder)

    def signed_in(self) -> set[str]:
        """Return the tokens of the watchers. One that was killed in an earlier run is among them."""
        return set(self.files.names_in(self.folder / WATCHERS))

    def open_round(self) -> Path | None:
        """Return the round that another rank has called and that this one has not attended, if there is one."""
        self.files.refresh()
        newest = _newest_round(self._names())
        if newest <= self._last or not self.files.is_ours(self.folder):
            return None
        self._last = newest
        return self.folder / f"{ROUND}{newest}"

    def call(self) -> tuple[Path, bool]:
        """Return a round, and whether this rank leads it. Of ranks that call at once, one makes the folder."""
        if called := self.open_round():
            return called, False
        self._make()
        self._last += 1
        path = self.folder / f"{ROUND}{self._last}"
        try:
            self.files.make(path, exist_ok=False)
        except FileExistsError:
            return path, False
        for name in self._names():
            if name.startswith(ROUND) and name not in (path.name, f"{ROUND}{self._last - 1}"):
                self.files.remove(self.folder / name)
        return path, True

    def say_gone(self, last_words: object) -> None:
        """Leave this rank's last answer for later rounds. It raises nothing."""
        with suppress(OSError):
            self._make()
            self.files.put(self.folder / f"{GONE}{self.token}", last_words)

    def gone(self) -> list[Path]:
        """Return the files with the last answers of this run's ranks that have ended."""
        names = self._names()
        return [self.folder / name for name in names if name.startswith(GONE) and name not in (self._earlier or ())]

    def _names(self) -> list[str]:
        names = self.files.names_in(self.folder)
        if self._earlier is None:
            self._earlier, self._last = set(names), _newest_round(names)
        return names

    def _make(self) -> None:
        self.files.make(self.folder, exist_ok=True)
        if not self.files.is_ours(self.folder):
            raise PermissionError(0, "it belongs to another user", str(self.folder))


def _newest_round(names: list[str]) -> int:
    numbers = (name.removeprefix(ROUND) for name in names if name.startswith(ROUND))
    return max((int(number) for number in numbers if number.isascii() and number.isdigit()), default=0)
