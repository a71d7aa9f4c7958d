"""An exit after an OOM, on a machine where something is always opening connections."""

import socket
import threading
from contextlib import suppress

import pytest

from hangdoc.capture.probes import calls
from hangdoc.capture.probes.calls import stay_offline
from hangdoc.linux.tasks import counters
from tests.capture.looks import ready
from tests.support.jobs import PATIENCE, until
from tests.support.watching import attach, is_blocked, reports, run_python, status

EXIT = """
import multiprocessing, select, socket, subprocess, sys, threading, time
batches, uploaded = multiprocessing.Queue(), []
def send():
    socket.create_connection(("127.0.0.1", {port})).close()
def send_by_program():
    subprocess.run(["bash", "-c", ": > /dev/tcp/127.0.0.1/{port}"])
def upload(step=send):
    for _ in range(32):
        step()
        time.sleep(0.25)
    uploaded.append(print("uploaded", flush=True))
def poll(pause=lambda: time.sleep(0.1)):
    while not uploaded:
        pause()
{threads}
try:
    bytearray(1 << 60)
finally:
    print("ready", flush=True)
"""
POLLERS = {
    "sleep": "threading.Thread(target=poll).start()",
    "select": "threading.Thread(target=poll, args=[lambda: batches._reader.poll(0.1)]).start()",
}
UPLOADERS = {
    "itself": "threading.Thread(target=upload).start()",
    "a program": "threading.Thread(target=upload, args=[send_by_program]).start()",
    "a daemon thread": "threading.Thread(target=upload, daemon=True).start()\n" + POLLERS["sleep"],
}


@pytest.fixture
def port():
    """Of a server that a neighbour calls twenty times a second."""
    over = threading.Event()

    def call_and_answer():
        while not over.wait(0.05):
            socket.create_connection(server.getsockname()).close()
            with suppress(BlockingIOError):
                while True:
                    server.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        neighbour = threading.Thread(target=call_and_answer)
        neighbour.start()
        yield server.getsockname()[1]
        over.set()
        neighbour.join()


@pytest.mark.parametrize("poller", POLLERS)
def test_an_exit_that_only_polls_is_ended(jobs, port, poller):
    job = run_python(jobs, EXIT.format(port=port, threads=POLLERS[poller]), "--stall", "2")

    assert status(job) == 124
    assert reports(jobs)[-1]["verdict"] == "hung"


def test_attach_calls_it_hung(jobs, port):
    job = jobs.python(EXIT.format(port=port, threads=POLLERS["sleep"])).says("MemoryError")
    until(lambda: is_blocked(job.pid))

    assert attach(jobs, job.pid)["verdict"] == "hung"


@pytest.mark.parametrize("uploader", UPLOADERS)
def test_an_exit_that_uploads_in_short_calls_finishes(jobs, port, uploader):
    job = run_python(jobs, EXIT.format(port=port, threads=UPLOADERS[uploader]), "--stall", "2")

    assert (status(job), "uploaded" in job.output) == (1, True)


def test_what_cannot_be_followed_may_be_calling(jobs):
    job = jobs.start("true")
    job.wait()

    assert not stay_offline([(job.pid, job.pid)], 1)


def test_following_a_thread_does_not_wake_it(jobs):
    job = jobs.python("import signal; print('ready', flush=True); signal.pause()")
    before = counters(ready(job), job.pid)

    assert stay_offline([(job.pid, job.pid)], 0.2)
    assert counters(job.pid, job.pid) == before


@pytest.mark.parametrize(("step", "offline"), [("pass", True), ("with socket.socket(): time.sleep(0.02)", False)])
def test_without_perf_a_connection_is_found_among_the_descriptors(jobs, monkeypatch, step, offline):
    monkeypatch.setattr(calls, "_socket_counters", lambda threads: [])
    source = f"import socket, time\nprint('ready', flush=True)\nwhile True:\n    time.sleep(0.05)\n    {step}"
    job = jobs.python(source).says("ready")

    assert stay_offline([(job.pid, job.pid)], 1 if offline else PATIENCE) == offline
