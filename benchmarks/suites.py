"""The test suites of three real projects under `hangdoc run`: their results, their times, and a planted hang.

python benchmarks/suites.py [ROUNDS]       It installs them first. About 40 minutes, on a quiet machine of two cores.
"""

import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from capture import TOOLS

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "hangdoc-tests/suites")
PYTHON = CACHE / "venv/bin/python"
BESIDE = ("pytest==9.2.0", "pytest-xdist==3.9.0", "pytest-asyncio", "pytest-mock", "pytest-timeout", "virtualenv")
HANG = "__import__('queue').Queue().get()"


class Suite(NamedTuple):
    name: str
    version: str
    arguments: tuple[str, ...]
    file: str
    test: str
    """The hang is planted as the first line of this test, in that file."""
    rounds: int
    """A suite whose time varies more gets more."""
    cores: int = 1

    @property
    def folder(self) -> Path:
        return CACHE / f"{self.name}-{self.version}"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    """That of all its processes, hangdoc's included."""
    status: int
    results: dict[str, tuple[str, str]]
    """Each test's outcome and its text."""

    @property
    def outcomes(self) -> set[tuple[str, str]]:
        return {(name, outcome) for name, (outcome, _) in self.results.items()}


SUITES = (
    Suite("click", "8.5.1", ("-p", "no:asyncio"), "tests/test_basic.py", "test_repr", rounds=12),
    Suite("filelock", "3.20.0", (), "tests/test_filelock.py", "test_lock_mode_soft", rounds=60),
    Suite("more_itertools", "11.2.1", ("-n", "2"), "tests/test_recipes.py", "test_simple_take", rounds=24, cores=2),
)


def install() -> None:
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / "venv"], check=True)
    pip = [PYTHON, "-m", "pip", "-q", "--disable-pip-version-check"]
    for suite in (each for each in SUITES if not each.folder.exists()):
        wanted = f"{suite.name}=={suite.version}"
        subprocess.run([*pip, "install", wanted, *BESIDE], check=True)
        subprocess.run([*pip, "download", "--no-deps", "--no-binary", suite.name, "-d", CACHE, wanted], check=True)
        with tarfile.open(f"{suite.folder}.tar.gz") as archive:
            archive.extractall(CACHE, filter="data")


def run(suite: Suite, watched: bool, *hangdoc_options: str) -> Run:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-suite.cores :]))
    with tempfile.TemporaryDirectory() as folder:
        junit, temp = Path(folder, "junit.xml"), Path(folder, "temp")
        hangdoc = [TOOLS / "hangdoc", "run", "--out", folder, *hangdoc_options, "--"] if watched else []
        pytest = [PYTHON, "-m", "pytest", "tests", "-q", "--junitxml", junit, "--basetemp", temp, *suite.arguments]
        # The kernel shares a core evenly between sessions. Within one, a test with many threads starves the other run.
        placed = ["setsid", "--wait", "taskset", "-c", cores]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        began = time.monotonic()
        with subprocess.Popen([*hangdoc, *placed, *pytest], cwd=suite.folder, **streams) as process:
            process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds, results = time.monotonic() - began, {}
        for case in ElementTree.parse(junit).iter("testcase"):
            detail = next(iter(case), ElementTree.Element("passed"))
            results[f"{case.get('classname')}::{case.get('name')}"] = detail.tag, detail.text or ""
    return Run(seconds, usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status), results)


def compare(suite: Suite, rounds: int) -> Run:
    """Print what hangdoc adds, and return a run without it.

    A shared machine's speed changes by far more than that from one run to the next. So in each round two runs start
    together and take turns on the same cores, and what hangdoc adds is the time by which its run finishes later.
    Sharing cores slows both, so that is set against a third run, which has them to itself.
    """
    run(suite, watched=True)  # This leaves the bytecode of both.
    alone, pairs = [], []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            alone.append(run(suite, watched=False))
            pairs.append(tuple(pool.map(partial(run, suite), (False, True))))
    usual, seconds = alone[0], statistics.mean(each.seconds for each in alone)
    same = all((watched.status, watched.outcomes) == (usual.status, usual.outcomes) for _, watched in pairs)
    lags = [watched.seconds - bare.seconds for bare, watched in pairs]
    lag, error = statistics.mean(lags), statistics.stdev(lags) / rounds**0.5
    cpu = statistics.mean(watched.cpu_seconds - bare.cpu_seconds for bare, watched in pairs)
    print(f"{suite.name}: {len(usual.results)} tests, {'the same results' if same else 'OTHER RESULTS'}", end="; ")
    print(f"{seconds:.2f} s alone; later by {lag:.2f} s, or {lag / seconds:.1%} ± {error / seconds:.1%}", end="; ")
    print(f"{cpu:.2f} s more CPU time", flush=True)
    runs = [("alone", each) for each in alone] + [("unwatched", bare) for bare, _ in pairs]
    for kind, each in runs + [("watched", watched) for _, watched in pairs]:
        for name, outcome in each.outcomes - usual.outcomes:
            print(f"  in one run, {kind}: {name}: {outcome}\n{each.results[name][1]}", flush=True)
    return usual


def plant(suite: Suite, usual: Run) -> None:
    path = suite.folder / suite.file
    source = path.read_text()
    lines = source.splitlines(keepends=True)
    index = next(index for index, line in enumerate(lines) if f"def {suite.test}(" in line)
    indent = lines[index].partition("def ")[0]
    path.write_text("".join([*lines[: index + 1], f"{indent}    {HANG}\n", *lines[index + 1 :]]))
    try:
        hung = run(suite, True, "--stall", "5")
    finally:
        path.write_text(source)
    place = f"{path.name}:{index + 2} "
    changed = [name for name, _ in hung.outcomes - usual.outcomes]
    blamed = [f"{name} ({'the right' if place in hung.results[name][1] else 'A WRONG'} line)" for name in changed]
    print(f"  with a hang: status {hung.status}, {len(hung.results)} tests; changed: {', '.join(blamed)}", flush=True)


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed hangdoc has its bytecode.
    install()
    for suite in SUITES:
        plant(suite, compare(suite, rounds=int(sys.argv[1]) if sys.argv[1:] else suite.rounds))


if __name__ == "__main__":
    main()
