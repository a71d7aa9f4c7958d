"""Paths, arguments, names and variables that are not UTF-8 cost no verdict, report or secret."""

import json
import os
import shutil
import socket
import sys

import pytest

from tests.support.jobs import HANGDOC, Jobs, until
from tests.support.watching import DEADLOCK, STARVED, hangdoc, reports, run, status
from tests.support.webhook import webhook

NAME, SHOWN = os.fsdecode(b"donn\xe9es"), "donn\\udce9es"
VARIABLES = {"TF_NOTE": NAME, NAME: NAME, "DB_PASSWORD": f"{NAME}-hunter", "HANGDOC_RUNTIME_DIR": NAME}
IN_A_LIBRARY = """
#include <pthread.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
int take_twice(void) { pthread_mutex_lock(&lock); return pthread_mutex_lock(&lock) + 1; }
"""
USES_THE_NAME = """
import ctypes, os, sys, threading
name = sys.argv[1]
ctypes.CDLL(None).prctl(15, os.fsencode(name))
os.write(1, os.environb[b"DB_PASSWORD"] + b"\\n")
def fail():
    raise ValueError(name)
thread = threading.Thread(target=fail, name=name)
thread.start()
thread.join()
threading.main_thread().name = name
"""


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / NAME).mkdir()
    started = Jobs(tmp_path / NAME)
    yield started
    started.end()


def test_a_deadlock_is_ended_and_every_record_of_it_opens(jobs):
    script = jobs.script(USES_THE_NAME + DEADLOCK, f"{NAME}.py")
    with webhook() as hook:
        options = ("--out", NAME, "--record", f"{NAME}.gz", "--termination-log", f"{NAME}.txt", "--notify", hook.url)
        job = run(jobs, "-v", "--stall", "2", *options, "--", sys.executable, script, NAME, env=os.environ | VARIABLES)

        assert status(job, 40) == 124
        assert f"{SHOWN}.py" in until(lambda: hook.messages, "a message")[0]
    [report] = reports(jobs)
    assert (report["verdict"], report["processes"][0]["command"][-1]) == ("deadlocked", SHOWN)
    assert "with second:" in [line.strip() for excerpt in report["excerpts"] for line in excerpt["lines"]]
    assert "hunter" not in json.dumps(report)
    assert (jobs.folder / f"{NAME}.txt").read_text().startswith("DEADLOCKED")
    for words in (("report", "--out", NAME), ("report", "--list", "--format", "json", "--out", NAME)):
        assert report["fingerprint"] in hangdoc(jobs, *words).stdout
    assert "DEADLOCKED" in hangdoc(jobs, "analyze", f"{NAME}.gz").stdout


def test_an_interpreter_and_a_library_in_such_a_folder_are_read(jobs):
    python = shutil.copy(sys.executable, jobs.folder / "python")
    variables = os.environ | {"PYTHONHOME": sys.base_prefix, "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib"}
    library = jobs.library(IN_A_LIBRARY, name=f"lib{NAME}.so")
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).take_twice()"

    assert status(run(jobs, "--stall", "2", "--", python, "-c", code, library, env=variables), 40) == 124
    [thread] = reports(jobs)[0]["processes"][0]["threads"]
    assert {"take_twice", "<module>"} <= {frame["function"] for frame in thread["frames"]}


def test_ranks_still_meet(jobs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    words = ("--stall", "2", "--kill-after", "4", "--", sys.executable, jobs.script(STARVED), NAME)
    ranks = [run(jobs, *words, env=os.environ | VARIABLES | shared | {"RANK": rank}) for rank in "01"]

    assert [status(rank) for rank in ranks] == [124, 124]
    assert [process["rank"] for process in reports(jobs)[-1]["processes"]] == [0, 1]


def test_the_daemon_lists_and_reports_such_a_job(jobs):
    variables = os.environ | VARIABLES
    job = jobs.start(sys.executable, jobs.script(DEADLOCK, f"{NAME}.py"), env=variables).says("ready")
    jobs.start(HANGDOC, "watch", "--stall", "2", "--no-kill", "--out", NAME, job.pid, env=variables)

    until(lambda: reports(jobs), "a report", 40)
    assert reports(jobs)[0]["verdict"] == "deadlocked"
    assert until(lambda: f"{SHOWN}.py" in hangdoc(jobs, "status", env=variables).stdout, "the status", 40)
