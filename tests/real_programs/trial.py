"""Run one program, idle and then busy, in namespaces of its own, and say how it fared."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path

import msgspec

from tests.real_programs.bench import PATIENCE, Bench, Exited
from tests.support.jobs import HANGDOC, ROOT, Job
from tests.support.pythons import CACHE

ENVIRONMENTS = ("programs", "redis")
INPUTS = Path(__file__).with_name("inputs")
ENDED_STATUS = 124
ENDING = re.compile(r"\bEnded \d+ process")
"""hangdoc also says this when it ends only a part of a job, which leaves no trace in the exit status."""
FATAL_VERDICTS = {"hung", "deadlocked"}
GRACE_AND_MARGIN = 15
PAUSE = 0.5
"""Seconds between two pieces of work."""
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"),
    'mount -t tmpfs tmpfs /dev/shm && PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"',
    "sh",
]
"""Only loopback can be reached, and no process or semaphore outlives the trial."""
VARIABLES = {
    "LANG": "C.UTF-8",
    "TMPDIR": "/dev/shm",
    "DEBUGINFOD_URLS": "",
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # These two keep the memory and the load low.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "OMP_NUM_THREADS": "2",
}


@dataclass(frozen=True)
class Settings:
    hangdoc: str | None = HANGDOC
    """With None, programs run bare."""
    seconds: float = 30
    """How long a program is idle, and then how long it is busy."""


@dataclass(frozen=True)
class Outcome:
    ended: bool
    verdicts: tuple[str, ...]
    pieces: int
    """How many pieces of work it did."""
    trouble: str
    """Why it could not be driven to the end, if so."""

    @property
    def passed(self):
        return not (self.ended or self.trouble or FATAL_VERDICTS.intersection(self.verdicts))

    def __str__(self):
        verdicts = ", ".join(f"{name} x{self.verdicts.count(name)}" for name in dict.fromkeys(self.verdicts))
        line = (
            f"{'ENDED' if self.ended else 'not ended':9}  {self.pieces:3} pieces of work  reports: {verdicts or 'none'}"
        )
        return f"{line}  FAILED {self.trouble}" if self.trouble else line


def start(name, settings, folder, table="tests.real_programs.table"):
    """Start the trial of a program in `PROGRAMS` of the module `table`. It makes `folder` and works there."""
    shutil.copytree(INPUTS, folder)
    path = [*(str(CACHE / environment / "bin") for environment in ENVIRONMENTS), os.environ["PATH"]]
    variables = VARIABLES | {"PATH": os.pathsep.join(path), "HOME": str(folder), "PYTHONPATH": str(folder)}
    order = json.dumps({"table": table, "name": name, "folder": str(folder), "settings": asdict(settings)})
    command = [*ISOLATED, sys.executable, "-m", __name__, order]
    return Job(command, folder / "trial.txt", cwd=ROOT, env=variables)


def finish(trial):
    """Wait for a trial, and return its outcome."""
    if trial.wait() != 0:
        return Outcome(False, (), 0, f"in the harness: {trial.output[-500:]}")
    return msgspec.json.decode(trial.log.with_name("outcome.json").read_bytes(), type=Outcome)


class Trial:
    """This part runs inside the namespaces."""

    def __init__(self, program, settings):
        self._program, self._settings = program, settings
        self._bench = Bench()
        self._pieces = 0

    def run(self):
        trouble = ""
        for phase, step in (
            ("starting", self._start),
            ("idle", self._idle),
            ("busy", self._busy),
            ("stopping", self._stop),
        ):
            try:
                step()
            except Exception as error:
                traceback.print_exc()
                trouble = f"while {phase}: {error}"
                break
        job = self._bench.job
        if job is None:
            return Outcome(False, (), 0, trouble)
        if trouble:
            # If hangdoc is ending it, that takes up to the grace period.
            with suppress(subprocess.TimeoutExpired):
                job.wait(GRACE_AND_MARGIN)
        ended = job.poll() == ENDED_STATUS or bool(ENDING.search(job.output))
        job.end()
        return Outcome(ended, _verdicts(), self._pieces, trouble)

    def _start(self):
        program, bench, folder = self._program, self._bench, Path.cwd()
        if program.partner:
            Job(shlex.split(program.partner), folder / "partner.txt")
        if program.partner_port:
            bench.wait_for_port(program.partner_port)
        watcher = [self._settings.hangdoc, "run", "--stall", "3", "--"] if self._settings.hangdoc else []
        bench.job = Job([*watcher, *shlex.split(program.command)], folder / "output.txt", stdin=subprocess.PIPE)
        if program.port:
            bench.wait_for_port(program.port)
        bench.wait_for_output(program.greeting)
        if program.client:
            Job(["python", "client.py", program.client], folder / "client.txt")
        self._work()

    def _idle(self):
        self._leave_alone(self._settings.seconds)

    def _busy(self):
        deadline = time.monotonic() + self._settings.seconds
        while time.monotonic() < deadline:
            self._work()
            self._leave_alone(PAUSE)
        self._work()

    def _stop(self):
        if profile := self._program.profile:
            os.killpg(self._bench.job.pid, signal.SIGINT)
            self._bench.job.wait(PATIENCE)
            assert os.path.getsize(profile), "its profile is empty"

    def _work(self):
        self._program.work(self._bench, f"{self._pieces:04}")
        self._pieces += 1

    def _leave_alone(self, seconds):
        with suppress(subprocess.TimeoutExpired):
            raise Exited(f"exit status {self._bench.job.wait(seconds)}")


def _verdicts():
    paths = sorted(Path("hangdoc-reports").glob("[!.]*/report.json"), key=lambda path: path.stat().st_mtime_ns)
    return tuple(json.loads(path.read_text())["verdict"] for path in paths)


def main(order):
    # Under `&` or nohup SIGINT is ignored, and the program would inherit that. A handler is not inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    socket.setdefaulttimeout(PATIENCE)
    program = import_module(order["table"]).PROGRAMS[order["name"]]
    os.chdir(order["folder"])
    outcome = Trial(program, Settings(**order["settings"])).run()
    Path("outcome.json").write_bytes(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
