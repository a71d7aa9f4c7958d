"""The daemon's log: one line for each event, on standard error, with a priority for journald or else with the time."""

import os
import threading
import time
from contextlib import suppress

from hangdoc.report.summary import plain
from hangdoc.watch.reporter import tell

ERROR, WARNING, INFO = 3, 4, 6
LONGEST_LINE = 2000
MOST_REMEMBERED = 1000


class Log:
    def __init__(self) -> None:
        self._journal = False
        with suppress(OSError):
            stream = os.fstat(2)
            self._journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def write(self, text: str, priority: int = INFO) -> None:
        prefix = f"<{priority}>" if self._journal else time.strftime("%Y-%m-%dT%H:%M:%S%z ")
        tell(f"{prefix}{plain(text)[:LONGEST_LINE]}\n".encode(errors="replace"))

    def once(self, text: str, priority: int = ERROR) -> None:
        with self._lock:
            if text in self._said:
                return
            self._said = {text} if len(self._said) > MOST_REMEMBERED else self._said | {text}
        self.write(text, priority)
