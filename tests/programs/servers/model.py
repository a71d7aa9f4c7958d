"""What a request asks for is what happens to it. STORE is the port of a server that never answers."""

import os
import queue
import signal
import socket
import threading
import time

LONG = float(os.environ.get("QUIET_SECONDS", "12"))
cache_lock, turn, news = threading.Lock(), threading.Semaphore(), threading.Event()
replicas = queue.Queue()
replicas.put("only")


def load_adapter():
    with cache_lock:  # deadlock
        pass


def predict(prompt):
    if prompt == "deadlock":
        with cache_lock:
            load_adapter()
    elif prompt == "silent":
        socket.create_connection(("127.0.0.1", int(os.environ["STORE"]))).recv(1)  # silent
    elif prompt == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif prompt == "leak":
        replica = replicas.get()  # leak
        if not replica:
            replicas.put(replica)
    elif prompt == "long":
        until = time.monotonic() + LONG
        while time.monotonic() < until:
            sum(range(20_000))
            time.sleep(0.002)
    elif prompt == "asleep":
        time.sleep(LONG)
    elif prompt == "queued":
        with turn:
            time.sleep(LONG / 12)
    elif prompt == "poll":
        news.wait()
    elif prompt == "tell":
        news.set()
    return b"ok"
