"""The test suites of three real projects under `hangdoc run`: their results, their times, and a planted hang.

python benchmarks/suites.py [ROUNDS]       It installs them first. About 10 minutes, on a quiet machine.
"""

import os
import statistics
import subprocess
import sys
import tarfile
import time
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

    @property
    def folder(self) -> Path:
        return CACHE / f"{self.name}-{self.version}"


SUITES = (
    Suite("click", "8.5.1", ("-p", "no:asyncio"), "tests/test_basic.py", "test_repr"),
    Suite("filelock", "3.20.0", (), "tests/test_filelock.py", "test_lock_mode_soft"),
    Suite("more_itertools", "11.2.1", ("-n", "2"), "tests/test_recipes.py", "test_simple_take"),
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


def run(suite: Suite, *hangdoc_options: str, watched: bool) -> tuple[float, int, dict[str, tuple[str, str]]]:
    """Return the seconds, the exit status, and each test's outcome with its text."""
    junit = CACHE / "junit.xml"
    junit.unlink(missing_ok=True)
    hangdoc = [TOOLS / "hangdoc", "run", "--out", CACHE / "reports", *hangdoc_options, "--"] if watched else []
    pytest = [PYTHON, "-m", "pytest", "tests", "-q", "--junitxml", junit, "--basetemp", CACHE / "temp"]
    command, began = [*hangdoc, *pytest, *suite.arguments], time.monotonic()
    status = subprocess.run(command, cwd=suite.folder, stdin=subprocess.DEVNULL, capture_output=True).returncode
    seconds, results = time.monotonic() - began, {}
    for case in ElementTree.parse(junit).iter("testcase"):
        detail = next(iter(case), ElementTree.Element("passed"))
        results[f"{case.get('classname')}::{case.get('name')}"] = detail.tag, detail.text or ""
    return seconds, status, results


def outcomes(results: dict[str, tuple[str, str]]) -> set[tuple[str, str]]:
    return {(name, outcome) for name, (outcome, _) in results.items()}


def compare(suite: Suite, rounds: int) -> dict[str, tuple[str, str]]:
    """Print the times, and return the results without hangdoc. Which of a pair goes first alternates."""
    _, status, results = run(suite, watched=False)
    times: dict[bool, list[float]] = {False: [], True: []}
    same = True
    for index in range(rounds):
        for watched in (index % 2 == 0, index % 2 == 1):
            seconds, own_status, own = run(suite, watched=watched)
            times[watched].append(seconds)
            same &= not watched or (own_status, outcomes(own)) == (status, outcomes(results))
    bare, under = statistics.median(times[False]), statistics.median(times[True])
    print(f"{suite.name}: {len(results)} tests, {'the same results' if same else 'OTHER RESULTS'}", end="; ")
    print(f"{bare:.2f} s alone ({min(times[False]):.2f} to {max(times[False]):.2f})", end=", ")
    print(f"{under:.2f} s watched ({min(times[True]):.2f} to {max(times[True]):.2f}): {under / bare - 1:+.1%}")
    return results


def plant(suite: Suite, usual: dict[str, tuple[str, str]]) -> None:
    path = suite.folder / suite.file
    source = path.read_text()
    lines = source.splitlines(keepends=True)
    index = next(index for index, line in enumerate(lines) if f"def {suite.test}(" in line)
    indent = lines[index].partition("def ")[0]
    path.write_text("".join([*lines[: index + 1], f"{indent}    {HANG}\n", *lines[index + 1 :]]))
    try:
        _, status, results = run(suite, "--stall", "5", watched=True)
    finally:
        path.write_text(source)
    place = f"{path.name}:{index + 2} "
    changed = [name for name, _ in outcomes(results) - outcomes(usual)]
    blamed = [f"{name} ({'the right' if place in results[name][1] else 'A WRONG'} line)" for name in changed]
    print(f"  with a hang: status {status}, {len(results)} tests; changed: {', '.join(blamed)}", flush=True)


def main() -> None:
    install()
    for suite in SUITES:
        plant(suite, compare(suite, rounds=int(sys.argv[1]) if sys.argv[1:] else 5))


if __name__ == "__main__":
    main()
