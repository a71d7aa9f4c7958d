"""Run jobs under hangdoc, read what it reported, and a few programs that many tests need."""

import json
import subprocess
import sys

from hangdoc.linux import procfs
from tests.support.jobs import HANGDOC, PATIENCE, PROGRAMS, until
from tests.support.pythons import CACHE, require

DEADLOCK = """
import threading
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2, lambda: print("ready", flush=True))
def save():
    with second:
        both.wait()
        with first:
            pass
def train():
    with first:
        both.wait()
        with second:
            pass
threading.Thread(target=save).start()
train()
"""
STARVED = """
import queue
def train():
    print("ready", flush=True)
    queue.Queue().get()
train()
"""
POLLS = """
import os, queue
print("ready", flush=True)
while not os.path.exists("done"):
    try:
        queue.Queue().get(timeout=0.1)
    except queue.Empty:
        pass
"""
EXIT_AFTER_OOM = """
import queue, threading
def feed():
    batches = queue.Queue(1)
    while True:
        try:
            batches.put(0, timeout=0.2)
        except queue.Full:
            pass
threading.Thread(target=feed).start()
try:
    bytearray(1 << 60)
finally:
    print("ready", flush=True)
"""
UNTIL_TOLD = """
import os, time
print("ready", flush=True)
while not os.path.exists("done"):
    time.sleep(0.05)
"""


def environment_with(name):
    """The interpreter of an environment that `scripts/test --heavy` makes."""
    path = CACHE / name / "bin/python"
    return str(require((CACHE / name / "ready").exists() and path, f"the {name} environment"))


def refusing(jobs, *calls):
    """Return a program that runs its arguments under a seccomp filter that refuses these system calls."""
    program, refused = jobs.folder / "refusing", " ".join(f"REFUSE(SYS_{call})" for call in calls)
    subprocess.run(["gcc", PROGRAMS / "machine/refusing.c", f"-DREFUSED={refused}", "-o", program], check=True)
    return program


def run(jobs, *words, **options):
    """`hangdoc run`, with reports in the test's folder."""
    return jobs.start(HANGDOC, "run", "--grace", "1", *words, **options)


def run_to_end(jobs, *words, **options):
    """The job, and its reports."""
    job = run(jobs, *words, **options)
    status(job)
    return job, reports(jobs)


def run_python(jobs, source, *words, **options):
    return run(jobs, *words, "--", sys.executable, jobs.script(source), **options)


def hangdoc(jobs, *words, **options):
    command = [HANGDOC, *map(str, words)]
    return subprocess.run(command, cwd=jobs.folder, capture_output=True, text=True, timeout=PATIENCE, **options)


def attach(jobs, pid, *words, **options):
    return json.loads(hangdoc(jobs, "attach", pid, "--format", "json", *words, **options).stdout)


def reports(jobs):
    """Oldest first."""
    paths = [path for path in jobs.folder.rglob("report.json") if not path.parent.name.startswith(".")]
    found = (json.loads(path.read_text()) for path in paths)
    return sorted(found, key=lambda report: [each["when"] for each in report["outcome"][:1]])


def outcomes(jobs):
    """What was done about each incident."""
    return [[each["what"] for each in report["outcome"]] for report in reports(jobs)]


def whole_text(jobs):
    """The newest incident as `hangdoc report --format text` gives it, which has more than the terminal got."""
    return hangdoc(jobs, "report", "--format", "text").stdout


def status(job, patience=PATIENCE):
    try:
        return job.wait(patience)
    except subprocess.TimeoutExpired:
        raise AssertionError(f"it did not end:\n{job.output[-4000:]}") from None


def named(job, name):
    """The process of this name in a job's tree."""
    return until(lambda: next((stat for stat in procfs.tree([job.pid]) if stat.name == name), None), name)


def is_blocked(pid):
    stats = [procfs.stat(pid, tid) for tid in procfs.numbers(f"/proc/{pid}/task")]
    return all(stat and stat.state == "S" for stat in stats)
