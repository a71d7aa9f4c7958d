"""Real callers that poll a process pool, whose task downloads from a server outside the job."""

import socket
import time

import pytest

from tests.support.jobs import PATIENCE
from tests.support.watching import reports, run_python, status

CALLER = """
import multiprocessing, queue, socket, time
from concurrent.futures import ProcessPoolExecutor
def fetch(results=None):
    with socket.create_connection(("127.0.0.1", {port})) as connection:
        while connection.recv(1):
            pass
    results and results.put("done")
def by_sleeping():
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        future = pool.submit(fetch)
        while not future.done():
            time.sleep(0.2)
def by_asking_a_manager():
    context = multiprocessing.get_context("fork")
    with context.Pool(2) as pool, context.Manager() as manager:
        results = manager.Queue()
        pool.apply_async(fetch, [results])
        while True:
            try:
                return results.get(timeout=0.1)
            except queue.Empty:
                pass
{way}()
"""
WAYS = ["by_sleeping", "by_asking_a_manager"]


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        yield listener


def start(jobs, server, way):
    source = CALLER.format(port=server.getsockname()[1], way=way)
    return run_python(jobs, source, "--stall", "2", "--kill-after", "3")


@pytest.mark.parametrize("way", WAYS)
def test_a_download_that_stops_is_reported_with_its_line(jobs, server, way):
    job = start(jobs, server, way)

    assert status(job) == 124, job.output
    report = reports(jobs)[-1]
    finding, culprit = report["findings"][0], report["findings"][0]["culprits"][0]
    assert (report["verdict"], finding["id"]) == ("stalled", "peer-is-silent")
    assert (culprit["function"], culprit["line"]) == ("fetch", 6)


@pytest.mark.parametrize("way", WAYS)
def test_a_download_that_trickles_is_spared(jobs, server, way):
    job = start(jobs, server, way)
    with server.accept()[0] as connection:
        for _ in range(40):
            connection.send(b"x")
            time.sleep(0.2)

    assert (status(job), reports(jobs)) == (0, []), job.output
