"""Read the reach of a job that the test has started."""

import json

from msgspec.structs import replace

from hangdoc.capture.cpython.reach.read import LIMITS, read_reach
from hangdoc.linux.tasks import read_tasks
from tests.capture.looks import look
from tests.support.jobs import PATIENCE, until


def printed(job):
    """Return the JSON that the job printed on the line before "ready"."""
    lines = job.says("ready\n").output.splitlines()
    return json.loads(lines[lines.index("ready") - 1])


def parked(pid, restless=()):
    """Return a look at the process, once no thread but the restless ones has run for the length of that look."""

    def quiet_look():
        before = read_tasks(pid, {})
        found = look(pid)
        after = read_tasks(pid, {})
        quiet = all(task.state == "S" and task == after.get(tid) for tid, task in before.items() if tid not in restless)
        return quiet and found.stacks and found

    return until(quiet_look, f"the threads of process {pid} to block")


def all_that_was_seen(seen, **options):
    options.setdefault("limits", LIMITS._replace(seconds=PATIENCE))
    return read_reach(seen.process.pid, seen.runtime.layout, seen.runtime.image, seen.stacks, seen.tasks, **options)


def only_whole(found):
    """Leave out each reach that is partial, since that clears nothing."""
    handlers = found.handlers and {name: None if not r or r.partial else r for name, r in found.handlers.items()}
    return replace(found, threads={tid: r for tid, r in found.threads.items() if not r.partial}, handlers=handlers)


def reach_of(seen, **options):
    return only_whole(all_that_was_seen(seen, **options))
