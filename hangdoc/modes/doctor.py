"""Try each of hangdoc's abilities on a real process."""

import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Literal, NamedTuple

from hangdoc.capture.cpython.pyspy import python_stacks
from hangdoc.capture.gpu.nvml import Gpus
from hangdoc.capture.native import gdb
from hangdoc.capture.native.stacks import native_stacks
from hangdoc.capture.tools import ToolFailed
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.formats.units import format_size, plural
from hangdoc.linux import access, arch, cgroup, perf, sandbox, tasks
from hangdoc.linux.system_calls import PR_SET_PDEATHSIG, PR_SET_PTRACER
from hangdoc.model.diagnosis import Incident
from hangdoc.model.errors import HangdocError
from hangdoc.model.message import Message
from hangdoc.model.snapshot import Process
from hangdoc.modes import attach
from hangdoc.watch.alerts.delivery import Delivery, check
from hangdoc.watch.settings import Settings

START_DEADLINE = 30.0
OBSERVE = 4.0
PAUSE = 0.05
SAMPLE_AFTER, SAMPLED_STACK = 100_000, 256
"""Nanoseconds of CPU time before a trial sample, and bytes of stack in it."""
# It lets its parent trace it, as the hook does for a job under `hangdoc run`.
PATIENT = f"""
import ctypes, os, threading
for option, value in (({PR_SET_PDEATHSIG}, 9), ({PR_SET_PTRACER}, os.getppid())):
    ctypes.CDLL(None).prctl(option, value, 0, 0, 0)
locks, both = (threading.RLock(), threading.RLock()), threading.Barrier(2, action=print)
def take(first, second):
    with first:
        both.wait()
        second.acquire()
threading.Thread(target=take, args=locks).start()
take(*reversed(locks))
"""


class Ability(NamedTuple):
    state: Literal["ok", "note", "FAIL"]
    name: str
    detail: str


def examine(pid: int | None, settings: Settings) -> list[Ability]:
    with _patient(pid) as target:
        settings = settings._replace(stall=0 if pid else OBSERVE, kill=False)
        incident, _ = attach.examine(attach.tree_of(target), settings, Catalogue())
        processes = incident.snapshot.processes
        found = [*_sandbox(), _tracing(processes, pid), _python(processes), _native(processes)]
        found += [_gdb(), _sampling()]
        found.append(_output(incident) if pid else _proof(incident))
        return [*found, _nvml(), _cgroup(target), _folder(settings.out), *_notify(settings.notify)]


def _notify(urls: tuple[str, ...]) -> Iterator[Ability]:
    if not urls:
        return
    try:
        check(urls)
        body = "hangdoc can reach you here."
        problems = Delivery(urls, Message("hangdoc: a trial message", body, body)).wait(START_DEADLINE)
    except HangdocError as error:
        problems = [str(error)]
    yield from (Ability("FAIL", "messages", problem) for problem in problems)
    if not problems:
        yield Ability("ok", "messages", f"a trial message was sent to {plural(len(urls), 'URL')}")


@contextmanager
def _patient(pid: int | None) -> Iterator[int]:
    if pid:
        yield pid
        return
    with subprocess.Popen(
        [sys.executable, "-Iu", "-c", PATIENT], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as child:
        try:
            if not (
                child.stdout and select.select([child.stdout], [], [], START_DEADLINE)[0] and child.stdout.readline()
            ):
                raise HangdocError(f"{sys.executable} could not run a small test program")
            _wait_until_blocked(child.pid)
            yield child.pid
        finally:
            child.kill()


def _wait_until_blocked(pid: int) -> None:
    """The patient says that it is ready just before it takes the last steps, which would count as progress."""
    deadline, before = time.monotonic() + START_DEADLINE, None
    while time.monotonic() < deadline:
        threads = tasks.read_tasks(pid, {})
        if threads == before and all(thread.state == "S" for thread in threads.values()):
            return
        before = threads
        time.sleep(PAUSE)


def _has(process: Process, kind: str) -> bool:
    return any(frame.kind == kind for thread in process.threads for frame in thread.frames)


def _gap(processes: list[Process], about: str) -> str:
    gaps = (gap for process in processes for gap in process.gaps if about in gap)
    return next(gaps, "they need tracing, which is denied; see above")


def _sandbox() -> Iterator[Ability]:
    if sandbox.hides_calls():
        lost = (
            "Cycles of Python's locks and exits after an OOM are still ended. Other hangs are at worst stalled, and"
            " --kill-after needs --progress or an overdue step."
            " Only threads that run or wait for a lock have native stacks"
        )
        yield Ability("note", "sandbox", f"{sandbox.name()} does not show what a thread waits for. {lost}")


def _tracing(processes: tuple[Process, ...], pid: int | None) -> Ability:
    if denied := [process for process in processes if not access.may_read(process.pid)]:
        return Ability("FAIL", "tracing", f"pid {denied[0].pid}: {access.denial(denied[0].pid)}")
    if not pid and access.needs_consent() and os.geteuid() != 0:
        return Ability(
            "note", "tracing", "works under `run`; Yama's ptrace_scope is 1, so `attach` and `watch` need sudo"
        )
    return Ability("ok", "tracing", f"read the waits of {plural(len(processes), 'process')}")


def _python(processes: tuple[Process, ...]) -> Ability:
    pythons = [process for process in processes if process.python]
    if lacking := [each for each in processes if each.blind and not _has(each, "python")]:
        gap = _gap(lacking, "Python stacks")
        remedy = " Reinstall hangdoc, which brings py-spy." if "not be started" in gap else ""
        return Ability("FAIL", "py-spy", gap + remedy)
    if not pythons:
        return Ability("note", "py-spy", "no process of the job is Python")
    try:
        python_stacks(pythons[0].pid, moving=True)
    except ToolFailed as error:
        return Ability("note", "py-spy", f"{error}; hangdoc read the stacks itself, but not who holds the GIL")
    return Ability("ok", "py-spy", f"read the stacks of Python {pythons[0].python}")


def _native(processes: tuple[Process, ...]) -> Ability:
    if lacking := [process for process in processes if not _has(process, "native")]:
        return Ability("FAIL", "native stacks", _gap(lacking, "native stack"))
    threads = [thread for process in processes for thread in process.threads]
    unwound = sum(any(frame.kind == "native" for frame in thread.frames) for thread in threads)
    frozen = max(process.frozen for process in processes)
    how = f"holding them up for {frozen * 1000:.1f} ms" if frozen else "without a stop"
    return Ability("ok", "native stacks", f"unwound {plural(unwound, 'thread')}, {how}")


def _gdb() -> Ability:
    """Try gdb by itself, since a capture turns to it only when libdw has failed."""
    # A sandbox shows only the stacks of threads that are stopped, and a stop cannot harm one that is hangdoc's own.
    with _patient(None) as pid:
        found = native_stacks(pid, stop=[pid] if sandbox.hides_calls() else (), unwinders=[gdb.unwind])
    if any(len(stack.frames) > 1 for stack in found.stacks.values()):
        return Ability("ok", "gdb", "unwound a stack, so it can stand in for libdw")
    return Ability("note", "gdb", f"it cannot stand in for libdw. {' '.join(found.gaps)}")


def _sampling() -> Ability:
    lost = "A running thread has a native stack, and can be found to spin, only while it makes no system calls"
    try:
        if arch.HOST:
            with closing(perf.Sampler(threading.get_native_id(), arch.HOST, SAMPLE_AFTER, SAMPLED_STACK)) as sampler:
                deadline = time.thread_time() + 1
                while time.thread_time() < deadline:
                    if sampler.take(0):
                        return Ability("ok", "sampling", "sampled a running thread without a stop")
    except OSError as error:
        fix = "Set kernel.perf_event_paranoid to 2, or in a container add the PERFMON capability"
        return Ability("note", "sampling", f"perf_event_open failed: {error.strerror}. {lost}. {fix}")
    return Ability("note", "sampling", f"the kernel gave no sample. {lost}")


def _proof(incident: Incident) -> Ability:
    if incident.diagnosis.verdict == "deadlocked":
        return Ability("ok", "diagnosis", "proved a deadlock of two threads")
    gaps = " ".join(gap for process in incident.snapshot.processes for gap in process.gaps if "holders" in gap)
    return Ability("FAIL", "diagnosis", f"a deadlock was called {incident.diagnosis.verdict}. {gaps or 'See above.'}")


def _output(incident: Incident) -> Ability:
    if logs := incident.snapshot.logs:
        return Ability("ok", "output", f"read from {', '.join(logs)}")
    return Ability(
        "note", "output", "goes to a pipe or a terminal; send it to a file, give --log, or use `hangdoc run`"
    )


def _nvml() -> Ability:
    with closing(Gpus(deadline=10)) as gpus:
        sample = gpus.sample()
    if sample:
        return Ability("ok", "NVML", f"{plural(len(sample.cards), 'GPU')}, driver {sample.driver}")
    if not os.path.exists("/dev/nvidiactl"):
        return Ability("note", "NVML", "no NVIDIA GPU here")
    fix = "Check `nvidia-smi`; in a container, NVIDIA_DRIVER_CAPABILITIES must include `utility`."
    return Ability("FAIL", "NVML", f"{gpus.gap} {fix}")


def _cgroup(pid: int) -> Ability:
    groups = cgroup.groups_of(pid)
    counting = next((group for group in groups if group.kills() is not None), None)
    limit = cgroup.tightest(groups)
    if counting and counting.version:
        bound = f"; the limit is {format_size(limit[0])}" if limit else ""
        return Ability("ok", "cgroup counters", f"cgroup v{counting.version} counts OOM kills{bound}")
    fix = "run the job in a cgroup with the memory controller, as `systemd-run --user --scope` does"
    if sandbox.hides_calls() and not counting:
        return Ability("note", "cgroup counters", f"{sandbox.name()} does not count OOM kills")
    if counting:
        return Ability(
            "note", "cgroup counters", f"only the whole machine's OOM kills are counted; to tell whose, {fix}"
        )
    return Ability("FAIL", "cgroup counters", f"OOM kills are not counted; use Linux 4.13 or later, and {fix}")


def _folder(out: str) -> Ability:
    nearest = os.path.abspath(out)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        return Ability(
            "FAIL", "reports folder", f"cannot write to {nearest}: {error.strerror}; choose another with --out"
        )
    return Ability("ok", "reports folder", f"{os.path.abspath(out)} can be written")
