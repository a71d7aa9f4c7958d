"""Wait until a job has settled, and look at it."""

import subprocess

from hangdoc.capture.process import look_at
from hangdoc.capture.sharing import Sharing
from hangdoc.linux import procfs
from hangdoc.linux.tasks import read_tasks
from tests.support.jobs import PROGRAMS, until


def settled(pid):
    """Wait until no thread runs, nor waits for the GIL, which is a futex with a timeout."""

    def still():
        tasks = read_tasks(pid, {})
        calls = [task.syscall for task in tasks.values()]
        blocked = all(call and not (call.name == "futex" and call.arguments[3]) for call in calls)
        return tasks and blocked and tasks == read_tasks(pid, {})

    until(still, f"process {pid} to block")
    return pid


def ready(job):
    return settled(job.says("ready").pid)


def look(pid, *others):
    return look_at(procfs.stat(pid), Sharing([pid, *others], None), None)


def running(process, function):
    """The one thread that is inside this Python function."""
    (thread,) = (t for t in process.threads if any(f.function.split(".")[-1] == function for f in t.frames))
    return thread


def named(process, name):
    (thread,) = (thread for thread in process.threads if thread.name == name)
    return thread


def compiled(folder, name, *flags):
    """Build one of the programs in tests/programs/capture."""
    source = PROGRAMS / "capture" / name
    compiler = "g++" if source.suffix == ".cc" else "gcc"
    subprocess.run([compiler, "-O1", "-pthread", *flags, source, "-o", folder / source.stem], check=True)
    return folder / source.stem
