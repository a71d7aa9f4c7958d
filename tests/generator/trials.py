"""Run one generated job, bare or under hangdoc, say how it fared, and leave no process behind."""

import json
import math
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from hangdoc.linux import procfs
from tests.generator import paced, programs, slowdowns
from tests.generator.recipes import Recipe
from tests.support.jobs import HANGDOC, PATIENCE, Job

LIBRARIES = Path(__file__).with_name("site-packages")
ENDED_STATUS = 124
MISSED = "was not ended"
NOT_TOLD, CALLED_SLOW = "got no report of its slow function", "was called slow"
FATAL_VERDICTS = {"hung", "deadlocked"}
QUIET_MARGIN = 2
TRACKER_PATIENCE = 10


@dataclass(frozen=True)
class Settings:
    stall: float = 1
    quiet: float | None = None
    patience: float | None = None
    python: str = sys.executable
    hangdoc: str = HANGDOC
    bare: bool = False
    paced: bool = False
    slowdowns: bool = False
    keep: Path | None = None
    interrupted: threading.Event = field(default_factory=threading.Event)

    def quiet_seconds(self, recipe):
        """Return how long a healthy job waits. Some must outlast the ten times `--stall` that an ending is delayed."""
        stalls = 13 if self.paced or recipe.outlasts_strangers else 3
        return self.quiet or stalls * self.stall + QUIET_MARGIN

    @property
    def programs(self):
        return slowdowns if self.slowdowns else paced if self.paced else programs

    def hung_seconds(self, recipe):
        """Return how long a job that hangs is left in its wait before it is given up."""
        return self.patience or (2 * self.quiet_seconds(recipe) if self.bare else 10 * self.stall + 60)


@dataclass(frozen=True)
class Outcome:
    recipe: Recipe
    bare: bool
    status: int | None  # This is None for a job that was given up.
    waited: bool
    verdicts: tuple[str, ...]
    output: str
    reported_soon: bool = False  # Whether the first report came within the time that a healthy job waits.
    blamed: tuple[str, ...] = ()  # The first function that each report blames.

    @property
    def ended(self):
        return self.status == ENDED_STATUS

    @property
    def failure(self):
        """Say what went wrong, or return None."""
        if not self.waited and not self.ended:
            return f"never came to its wait (status {self.status})"
        if self.recipe.truth == "slowed":
            is_told = self.bare or (self.verdicts, self.blamed) == (("slow",), ("planted",))
            return self._harm() or (None if is_told else NOT_TOLD)
        return self._healthy_failure() if self.recipe.truth == "healthy" else self._hung_failure()

    @property
    def _gave_result(self):
        return f"RESULT {self.recipe.result}\n" in self.output

    def _healthy_failure(self):
        return self._harm() or (CALLED_SLOW if "slow" in self.verdicts else None)

    def _harm(self):
        if self.ended:
            return "was ended"
        if self.status is None:
            return "did not finish"
        if self.status != 0:
            return f"exited with status {self.status}"
        if not self._gave_result:
            return "gave a wrong result"
        if "hung" in self.verdicts or ("deadlocked" in self.verdicts and "side_deadlock" not in self.recipe.traits):
            return "finished, but was called hung"
        return None

    def _hung_failure(self):
        if not self.waited:
            return "was ended before its wait"
        # The ending of a child can let its parent run on to a result, but never to the right one.
        if self._gave_result or ("RESULT" in self.output and not self.ended):
            return "was woken"
        if self.status is not None and not self.ended:
            return f"exited with status {self.status}"
        if self.bare or self.recipe.may_go_unreported:
            return None
        if not self.verdicts:
            return "got no report"
        return MISSED if self.recipe.must_be_ended and not self.ended else None

    def __str__(self):
        verdicts = f" [{', '.join(self.verdicts)}]" if self.verdicts else ""
        listed = " ".join(map(str, self.recipe.ingredients))
        return f"{self.recipe.truth} {self.recipe.seed} {self.failure or 'passed'}{verdicts}: {listed}"


def command(recipe, settings):
    launcher = [settings.python if word == "PYTHON" else word for word in recipe.launcher.command]
    options = ["--stall", f"{settings.stall:g}", "--grace", "1"]
    if settings.paced:
        options += ["--kill-after", "auto", "-v"]
    watcher = [] if settings.bare else [settings.hangdoc, "run", *options, "--"]
    return [*watcher, *launcher, settings.python, "job.py"]


def run(recipe, settings):
    """Return the outcome of a recipe's job."""
    # The folder's name is short because multiprocessing puts Unix sockets in it.
    with tempfile.TemporaryDirectory(prefix="job") as name:
        folder = Path(name)
        (folder / "job.py").write_text(settings.programs.source(recipe, settings.quiet_seconds(recipe)))
        environment = os.environ | {"TMPDIR": name, "PYTHONPATH": str(LIBRARIES)}
        with ExitStack() as started:
            if settings.programs.has_partner(recipe):
                partner = Job([settings.python, "job.py", "outside"], folder / "partner.txt", env=environment)
                started.callback(_end, partner)
            job = Job(command(recipe, settings), folder / "output.txt", env=environment)
            started.callback(_end, job)
            if settings.paced:
                _begin_steps_once_watched(job, folder, settings)
            _watch(job, PATIENCE, settings, until=lambda: _came_to_its_wait(recipe, folder))
            _await_outcome(job, recipe, folder, settings)
            waited = _came_to_its_wait(recipe, folder)
            soon = waited and _seconds_to_report(folder) < settings.quiet_seconds(recipe)
            verdicts, blamed = _verdicts(folder), _blamed(folder)
            outcome = Outcome(recipe, settings.bare, job.poll(), waited, verdicts, job.output, soon, blamed)
        if settings.keep and outcome.failure and not settings.interrupted.is_set():
            kept = settings.keep / f"{recipe.truth}-{recipe.seed}"
            shutil.rmtree(kept, ignore_errors=True)
            shutil.copytree(folder, kept, ignore=_special_files)
        return outcome


def _came_to_its_wait(recipe, folder):
    planted = recipe.truth != "faulty" or (folder / programs.PLANTED_FILE).exists()
    return planted and (folder / programs.WAITING_FILE).exists()


def _await_outcome(job, recipe, folder, settings):
    if recipe.truth in ("healthy", "slowed"):
        _watch(job, settings.quiet_seconds(recipe) + PATIENCE, settings)
    elif recipe.must_be_ended or settings.bare:
        _watch(job, settings.hung_seconds(recipe), settings)
    else:
        # A report is all that this one needs, so it is left only for long enough to see whether it is ended too.
        _watch(job, settings.hung_seconds(recipe), settings, until=lambda: _reports(folder))
        _watch(job, settings.quiet_seconds(recipe), settings)
        if FATAL_VERDICTS.intersection(_verdicts(folder)):
            _watch(job, settings.hung_seconds(recipe), settings)


def _begin_steps_once_watched(job, folder, settings):
    _watch(job, PATIENCE, settings, until=(folder / paced.READY_FILE).exists)
    looks = job.output.count("verdict:")
    _watch(job, PATIENCE, settings, until=lambda: settings.bare or job.output.count("verdict:") > looks)
    (folder / paced.WATCHED_FILE).touch()


def _watch(job, seconds, settings, until=lambda: False):
    deadline = time.monotonic() + seconds
    while job.poll() is None and not until() and time.monotonic() < deadline:
        if settings.interrupted.wait(0.1):
            return


def _reports(folder):
    """In the order in which they were first made."""
    found = (json.loads(path.read_text()) for path in folder.glob("hangdoc-reports/[!.]*/report.json"))
    return sorted(found, key=lambda report: report["outcome"][0]["when"])


def _verdicts(folder):
    return tuple(report["verdict"] for report in _reports(folder))


def _blamed(folder):
    findings = (each for report in _reports(folder) for each in report["findings"][:1])
    return tuple(culprit["function"] for each in findings for culprit in each["culprits"][:1])


def _seconds_to_report(folder):
    if not (reports := _reports(folder)):
        return math.inf
    reported = datetime.fromisoformat(reports[0]["outcome"][0]["when"])
    return reported.timestamp() - (folder / programs.WAITING_FILE).stat().st_mtime


def _special_files(folder, names):
    return [name for name in names if not (Path(folder, name).is_file() or Path(folder, name).is_dir())]


def _end(job):
    """Kill a job's session. Resource trackers go last, as they remove its semaphores once the rest has gone."""
    deadline = time.monotonic() + TRACKER_PATIENCE
    while (members := _members(job)) and time.monotonic() < deadline:
        for pid in members:
            if "multiprocessing.resource_tracker" not in " ".join(procfs.command(pid)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
    job.end()


def _members(job):
    """Return the live processes of a job's session and their descendants."""
    leader = procfs.stat(job.pid)
    if leader and leader.identity != job.identity:
        return []
    roots = []
    for pid in procfs.numbers("/proc"):
        with suppress(OSError):
            if os.getsid(pid) == job.pid:
                roots.append(pid)
    return [stat.pid for stat in procfs.tree(roots) if not stat.ended]
