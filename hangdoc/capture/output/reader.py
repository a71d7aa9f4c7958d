"""Everything that a job prints, wherever that goes, and the memory failures in it."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from hangdoc.capture.clock import Clock
from hangdoc.capture.output.progress import ProgressMark
from hangdoc.capture.output.streams import LogFile, Source, Stream
from hangdoc.linux import procfs
from hangdoc.model.memory import OomEvent
from hangdoc.units import format_size

BACKLOG = 64 << 20
PER_POLL = 7 << 20
MOST_FILES = 32
MOST_CLOSED = 8
TAIL_LINES = 40


class Output:
    def __init__(self, clock: Clock, mark: ProgressMark) -> None:
        self._clock, self.mark = clock, mark
        self._open: dict[object, Stream] = {}
        self._closed: list[Stream] = []
        self._pinned: set[object] = set()
        self._paths: list[str] = []
        self._own_words: list[bytes] = []
        self.printed = 0

    @property
    def visible(self) -> bool:
        return bool(self._open)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(stream.name for stream in self._streams))

    @property
    def gaps(self) -> list[str]:
        skipped = [f"{format_size(s.skipped)} of {s.name} was not read." for s in self._streams if s.skipped]
        unseen = "Its output could not be read, as it goes to a pipe or a terminal; name a copy with --log."
        return [*skipped, *[unseen] * (not self._streams), *filter(None, [self.mark.gap])]

    def add(self, name: str, source: Source, offset: int = 0) -> None:
        """A source that is read from the job's start."""
        key = source.identity if isinstance(source, LogFile) else name
        self._open.setdefault(key, Stream(name, source, offset))
        self._pinned.add(key)

    def follow(self, path: str) -> None:
        """A file by its name, through rotation."""
        self._adopt(LogFile.checked(path), path)
        self._paths.append(path)

    def discover(self, pids: Iterable[int]) -> None:
        """Follow the standard streams that go to files, and let go of files that no longer get any."""
        wanted = set(self._pinned)
        streams = [(f"/proc/{pid}/fd/{fd}", pid) for pid in pids for fd in (2, 1)]
        for path, pid in (*((path, None) for path in self._paths), *streams):
            with suppress(OSError):
                found = os.stat(path)
                key = (found.st_dev, found.st_ino)
                wanted.add(key)
                if key not in self._open and stat.S_ISREG(found.st_mode) and len(self._open) < MOST_FILES:
                    file = LogFile(path)
                    if file.identity == key and (pid is None or _may_show(found, pid)):
                        self._adopt(file, procfs.link(path) if pid else path)
                    else:
                        file.close()
        for gone in self._open.keys() - wanted:
            stream = self._open.pop(gone)
            self._read(stream, PER_POLL, self._clock.now)
            if isinstance(stream.source, LogFile):
                stream.source.close()
            if stream.events():
                self._closed = [*self._closed, stream][-MOST_CLOSED:]

    def poll(self) -> bool:
        """Read what is new. True if that reported a failed allocation."""
        self.mark.poll()
        return any([self._read(stream, PER_POLL, self._clock.now) for stream in self._open.values()])  # noqa: C419

    def ignore(self, text: bytes) -> None:
        """hangdoc is about to print this where the job's output may go."""
        self._own_words = [*self._own_words[-3:], text]

    def events(self) -> list[list[OomEvent]]:
        return [[replace(event, age=self._clock.age(at)) for event, at in s.events()] for s in self._streams]

    def tail(self) -> tuple[str, ...]:
        """Of the stream that tells of a failure, if one does."""
        tails = [(stream.log.failures > 0, stream.log.tail()) for stream in self._streams]
        return tuple(line for _, lines in sorted(tails, key=lambda tail: tail[0]) for line in lines)[-TAIL_LINES:]

    def close(self) -> None:
        self._pinned, self._paths = set(), []
        self.discover(())

    @property
    def _streams(self) -> list[Stream]:
        return [*self._closed, *self._open.values()]

    def _adopt(self, file: LogFile, name: str) -> None:
        if file.identity in self._open:
            file.close()
            return
        self._open[file.identity] = stream = Stream(name, file)
        self._read(stream, BACKLOG, None)

    def _read(self, stream: Stream, most: int, now: float | None) -> bool:
        skipped = stream.skipped
        for chunk in stream.unread(most):
            for words in self._own_words:
                chunk = chunk.replace(words, b"")
            stream.log.feed(chunk)
            if now is not None:
                self.printed += len(chunk)
                self.mark.feed(stream.name, chunk)
        if now is not None and stream.skipped > skipped:
            self.mark.reset()  # The mark may have been in what was skipped.
        return stream.note_failures(now)


def _may_show(file: os.stat_result, pid: int) -> bool:
    """A report goes to the job's user, so root reads no file for it that this user could not."""
    user = procfs.owner(pid)[0]
    return os.geteuid() != 0 or user in (0, file.st_uid) or bool(file.st_mode & stat.S_IROTH)
