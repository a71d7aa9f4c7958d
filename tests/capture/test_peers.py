"""Waits on another process: a parent prepares something and keeps its end, and its child blocks on it."""

import pytest

from hangdoc.linux import procfs
from tests.capture.looks import look, ready, settled

PROGRAM = """
import fcntl, multiprocessing, os, select, signal, socket
{prepare}
if not os.fork():
    print("ready", flush=True)
    {block}
signal.pause()
"""
TCP = "server = socket.create_server(('127.0.0.1', 0)); a = socket.create_connection(server.getsockname()); "
CASES = {
    "pipe": ("r, w = os.pipe()", "os.close(w); os.read(r, 1)", "read"),
    "full pipe": ("r, w = os.pipe()", "os.close(r); os.write(w, bytes(1 << 22))", "write"),
    "select": ("r, w = os.pipe()", "os.close(w); select.select([r], [], [])", "poll"),
    "epoll": ("r, w = os.pipe()", "os.close(w); e = select.epoll(); e.register(r, select.EPOLLIN); e.poll()", "poll"),
    "unix socket": ("a, b = socket.socketpair()", "b.close(); a.recv(1)", "read"),
    "tcp": (TCP + "b, _ = server.accept()", "b.close(); a.recv(1)", "read"),
    "flock": (
        "f = open('lock', 'w'); fcntl.flock(f, fcntl.LOCK_EX)",
        "f.close(); fcntl.flock(open('lock'), fcntl.LOCK_EX)",
        "file-lock",
    ),
    "lockf": ("f = open('lock', 'w'); fcntl.lockf(f, fcntl.LOCK_EX)", "fcntl.lockf(f, fcntl.LOCK_EX)", "file-lock"),
}


def blocked_child(jobs, prepare, block):
    parent = ready(jobs.python(PROGRAM.format(prepare=prepare, block=block)))
    return parent, settled(*procfs.children(parent))


@pytest.mark.parametrize(("prepare", "block", "kind"), CASES.values(), ids=CASES)
def test_the_other_end_is_a_peer_if_watched_and_else_the_outside(jobs, prepare, block, kind):
    parent, child = blocked_child(jobs, prepare, block)
    for watched, expected in (([parent], ((parent,), False)), ([], ((), True))):
        wait = look(child, *watched).process.threads[0].wait
        end = wait.channels[0] if wait.channels else wait
        assert (wait.kind, wait.timed, (end.peers, end.outside)) == (kind, False, expected)


def test_a_multiprocessing_semaphore_belongs_to_those_who_map_it(jobs):
    parent, child = blocked_child(jobs, "s = multiprocessing.get_context('fork').Semaphore(0)", "s.acquire()")
    wait = look(child, parent).process.threads[0].wait
    assert (wait.kind, set(wait.peers), wait.outside) == ("semaphore", {parent, child}, False)
