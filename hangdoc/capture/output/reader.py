"""Find and read everything that a job prints, wherever that goes."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from hangdoc.capture.clock import Clock
from hangdoc.capture.output.bars import latest_bar
from hangdoc.capture.output.progress import ProgressMark
from hangdoc.capture.output.streams import LogFile, Source, Stream
from hangdoc.formats.units import format_size
from hangdoc.linux import deadline, procfs
from hangdoc.linux.process_names import LOG_PREFIX
from hangdoc.model.look import Output

BACKLOG = 64 << 20
PER_POLL = 7 << 20
MOST_FILES = 32
MOST_CLOSED = 8
TAIL_LINES = 40
OWN_LOG_LINE = re.compile(re.escape(LOG_PREFIX.encode()) + rb"[^\n]*\n")


class OutputReader:
    def __init__(self, clock: Clock, mark: ProgressMark) -> None:
        self._clock, self._mark = clock, mark
        self._open: dict[object, Stream] = {}
        self._closed: list[Stream] = []
        self._pinned: set[object] = set()
        self._paths: list[str] = []
        self._unanswered: set[str] = set()
        self._own_words: list[bytes] = []
        self._printed = 0
        self.bar: tuple[int, int] | None = None
        """The count and the total of the latest progress bar."""

    @property
    def visible(self) -> bool:
        """Whether any of the job's output can be read now."""
        return any(stream.answers for stream in self._open.values())

    def add(self, name: str, source: Source, offset: int = 0) -> None:
        """Read a source that holds the job's output from its start, at `offset`."""
        key = source.identity if isinstance(source, LogFile) else name
        self._open.setdefault(key, Stream(name, source, offset))
        self._pinned.add(key)

    def follow(self, path: str) -> None:
        """Read a file by its name, through rotation. Raise HangdocError if it cannot be opened."""
        self._adopt(LogFile.checked(path), path)
        self._paths.append(path)

    def discover(self, pids: Iterable[int]) -> None:
        """Follow the standard streams that go to files, and let go of files that no longer get any."""
        wanted, self._unanswered = set(self._pinned), set()
        places: list[tuple[str, str, int | None]] = [(path, path, None) for path in self._paths]
        for pid in pids:
            links = {path: procfs.link(path) for path in (f"/proc/{pid}/fd/2", f"/proc/{pid}/fd/1")}
            places += [(path, name, pid) for path, name in links.items() if name.startswith("/")]
        for path, name, writer in places:
            try:
                wanted.add(self._open_if_new(path, name, writer))
            except deadline.NoAnswer:
                self._unanswered.add(name)
            except OSError:
                pass
        for key in self._open.keys() - wanted:
            if self._open[key].name not in self._unanswered:
                self._let_go(self._open.pop(key))

    def poll(self) -> bool:
        """Read what is new, and return whether it reported a failed allocation."""
        self._mark.poll()
        return any([self._read(stream, PER_POLL, self._clock.now) for stream in self._open.values()])  # noqa: C419

    def ignore(self, text: bytes) -> None:
        """Leave out this text, which hangdoc is about to print where the job's output may go."""
        self._own_words = [*self._own_words[-3:], text]

    def summary(self) -> Output:
        streams = [*self._closed, *self._open.values()]
        unanswered = sorted(self._unanswered | {stream.name for stream in self._open.values() if not stream.answers})
        gaps = [f"{format_size(stream.skipped)} of {stream.name} was not read." for stream in streams if stream.skipped]
        gaps += [f"{name} was not read: its file system has stopped answering." for name in unanswered]
        if not streams and not unanswered:
            gaps.append("Its output could not be read, as it goes to no file; name a copy with --log.")
        # The stream that tells of a failure comes last, so that its lines are the ones that are kept.
        by_failure = sorted(streams, key=lambda stream: stream.log.failures > 0)
        return Output(
            names=tuple(dict.fromkeys(stream.name for stream in streams)),
            visible=self.visible,
            printed=self._printed,
            events=tuple(stream.events() for stream in streams),
            tail=tuple(line for stream in by_failure for line in stream.log.tail())[-TAIL_LINES:],
            marked_at=self._mark.seen_at(has_output=bool(self._open)),
            mark_hidden=self._mark.is_hidden(output_answers=not unanswered),
            gaps=(*gaps, *self._mark.gaps),
            hang_lines=tuple(line for stream in streams for line in stream.hangs.lines()),
        )

    def close(self) -> None:
        self._pinned, self._paths = set(), []
        self.discover(())

    def _open_if_new(self, path: str, name: str, writer: int | None) -> object:
        """Return the identity of the file at `path`, and begin to read it unless that is being done already."""
        found = deadline.within(deadline.READING, name, partial(os.stat, path))
        key = (found.st_dev, found.st_ino)
        if key not in self._open and stat.S_ISREG(found.st_mode) and len(self._open) < MOST_FILES:
            with suppress(OSError):
                file = LogFile(path, name)
                if file.identity == key and (writer is None or _may_show(found, writer)):
                    self._adopt(file, name)
                else:
                    file.close()
        return key

    def _adopt(self, file: LogFile, name: str) -> None:
        if file.identity in self._open:
            file.close()
            return
        self._open[file.identity] = stream = Stream(name, file)
        self._read(stream, BACKLOG, None)

    def _let_go(self, stream: Stream) -> None:
        self._read(stream, PER_POLL, self._clock.now)
        if isinstance(stream.source, LogFile):
            stream.source.close()
        if stream.events() or stream.hangs.lines():
            self._closed = [*self._closed, stream][-MOST_CLOSED:]

    def _read(self, stream: Stream, most: int, now: float | None) -> bool:
        """Feed a stream's new bytes to its readers. `now` is None for what was printed before the watch began."""
        skipped = stream.skipped
        for chunk in stream.unread(most):
            for words in self._own_words:
                chunk = chunk.replace(words, b"")
            chunk = OWN_LOG_LINE.sub(b"", chunk)
            stream.log.feed(chunk)
            stream.hangs.feed(chunk, now)
            if now is not None:
                self._printed += len(chunk)
                self.bar = latest_bar(chunk) or self.bar
                self._mark.feed(stream.name, chunk)
        if now is not None and stream.skipped > skipped:
            self._mark.note_seen()  # The mark may have been in what was skipped.
        return stream.note_failures(now)


def _may_show(file: os.stat_result, pid: int) -> bool:
    """Return whether the job's user could read this file. A report goes to that user, so root reads no other."""
    user = procfs.owner(pid)[0]
    return os.geteuid() != 0 or user in (0, file.st_uid) or bool(file.st_mode & stat.S_IROTH)
