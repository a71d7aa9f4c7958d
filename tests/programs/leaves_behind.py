"""leaves_behind.py HOW KIND...: start each kind of process, then kill itself, exit with a status, or `wait`.

The PIDs of each kind go to the file of that name.
"""

import concurrent.futures
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

fork = multiprocessing.get_context("fork")
kept = []


def until_exists(name):
    while not os.path.exists(name):
        time.sleep(0.05)


def executor(method):
    before = set(multiprocessing.active_children())
    pool = concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context(method))
    kept.append(pool)
    list(pool.map(time.sleep, [0.2, 0.2]))
    return [child.pid for child in set(multiprocessing.active_children()) - before]


def worker(target):
    ready = fork.Event()
    process = fork.Process(target=lambda: (ready.set(), target()))
    process.start()
    ready.wait()
    return [process.pid]


def await_orders():
    _, theirs = multiprocessing.Pipe()  # The other end stays open, as one that a fork has copied does.
    theirs.recv()


def serve():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.accept()


def save():
    until_exists("go")
    Path("saved").touch()


def save_aside():
    threading.Thread(target=save).start()
    await_orders()


def with_alarm():
    signal.signal(signal.SIGALRM, lambda *_: sys.exit())
    signal.alarm(300)
    await_orders()


def watch_parent():
    while os.getppid() == multiprocessing.parent_process().pid:
        time.sleep(2)


def uploader():
    """It finishes at the end of its input, which whatever is forked later keeps open."""
    process = subprocess.Popen(["sh", "-c", "cat; touch uploaded"], stdin=subprocess.PIPE)
    kept.append(process)
    return [process.pid]


def producer():
    """A consumer whose producer is slow, and lives."""
    ours, theirs = multiprocessing.Pipe()
    return worker(lambda: (theirs.recv(), Path("received").touch())) + worker(lambda: (save(), ours.send(1)))


KINDS = {
    "forked": lambda: executor("fork"),
    "spawned": lambda: executor("spawn"),
    "stuck": lambda: worker(await_orders),
    "server": lambda: worker(serve),
    "saver": lambda: worker(save),
    "thread": lambda: worker(save_aside),
    "alarm": lambda: worker(with_alarm),
    "watchful": lambda: worker(watch_parent),
    "uploader": uploader,
    "producer": producer,
}

if __name__ == "__main__":
    how, *kinds = sys.argv[1:]
    for kind in kinds:
        Path(kind).write_text(" ".join(map(str, KINDS[kind]())))
    print("ready", os.getpid(), flush=True)
    if how == "wait":
        signal.signal(signal.SIGINT, lambda *_: os._exit(1))
        time.sleep(1000)
    if how == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    os._exit(int(how))
