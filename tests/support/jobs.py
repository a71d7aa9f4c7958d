"""Start real programs, wait until they are ready, and leave none behind."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

from hangdoc.linux import procfs

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests/programs"
HANGDOC = str(Path(sys.executable).with_name("hangdoc"))
PATIENCE = 120


def until(condition, what="the condition", patience=PATIENCE):
    """Poll until `condition()` is true, and return that value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {patience} s for {what}"
        time.sleep(0.02)
    return value


class Job(subprocess.Popen):
    """Unless told otherwise, both of its streams go to one file."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("ab") as out:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out, "cwd": log.parent}
            super().__init__([str(word) for word in command], start_new_session=True, **defaults | options)
        self.identity = procfs.stat(self.pid).identity

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def says(self, *markers):
        """Wait until it has printed any of these."""

        def printed():
            over = self.poll() is not None
            found = any(marker in self.output for marker in markers)
            assert found or not over, f"exit status {self.returncode} before {markers}:\n{self.output[-4000:]}"
            return found

        until(printed, f"{markers} in {self.log}")
        return self

    def await_looks(self, count, verdict=""):
        """Wait for so many more looks, which show under `-v`. The job must outlast them."""
        marker = f"verdict: {verdict}"
        wanted = self.output.count(marker) + count

        def looked():
            assert self.poll() is None, f"exit status {self.returncode} within {count} looks:\n{self.output[-4000:]}"
            return self.output.count(marker) >= wanted

        until(looked, f"{count} looks in {self.log}")

    def end(self):
        """Kill its tree, and whatever has left the tree but not its session."""
        members = {stat.pid for stat in procfs.tree([self.pid])} if self.poll() is None else set()
        for pid in procfs.numbers("/proc"):
            with suppress(OSError):
                if pid in members or (os.getsid(pid) == self.pid and self._owns_its_id()):
                    os.kill(pid, signal.SIGKILL)
        self.wait()
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(OSError):
                stream.close()

    def _owns_its_id(self):
        found = procfs.stat(self.pid)
        return found is None or found.identity == self.identity


class Jobs:
    def __init__(self, folder):
        self.folder, self._started = folder, []

    def start(self, *command, **options):
        self._started.append(Job(command, self.folder / f"output{len(self._started)}.txt", **options))
        return self._started[-1]

    def script(self, source, name="job.py"):
        path = self.folder / name
        path.write_text(textwrap.dedent(source))
        return path

    def python(self, source, interpreter=sys.executable, **options):
        return self.start(interpreter, self.script(source), **options)

    def library(self, source, *flags, name="libjob.so"):
        """Compile C into a shared library."""
        command = ["gcc", "-O1", "-shared", "-fPIC", "-pthread", *flags, "-xc", "-", "-o", self.folder / name]
        subprocess.run(command, input=source.encode(), check=True)
        return self.folder / name

    def end(self):
        for job in reversed(self._started):
            job.end()
