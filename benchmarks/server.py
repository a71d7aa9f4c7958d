"""What it costs to watch a server with 1,000 open connections. About 7 minutes.

python benchmarks/server.py PYTHON       PYTHON has FastAPI and uvicorn, as the heavy tests' `programs` does.
"""

import http.client
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from capture import TOOLS
from usage import cpu_seconds

from hangdoc.capture.process_tree import is_ours
from hangdoc.linux import procfs

CONNECTIONS, WARM_UP, SECONDS, ROUNDS, ROUND_SECONDS = 1000, 70, 240, 6, 15
SERVER = """
import asyncio, fastapi, sys, uvicorn
app, news = fastapi.FastAPI(), asyncio.Event()
@app.get("/poll")
async def poll(): await news.wait()
@app.get("/health")
async def health(): return "ok"
uvicorn.run(app, port=int(sys.argv[1]), access_log=False, timeout_keep_alive=3600, timeout_graceful_shutdown=1)
"""


@contextmanager
def serving(command: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the PID and the port of a server, half of whose connections are long polls and half keep-alives."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as connections:
        server = subprocess.Popen([*command, "-c", SERVER, str(port)], cwd=folder, stderr=subprocess.DEVNULL)
        connections.callback(server.wait)
        connections.callback(server.terminate)
        opened, deadline = 0, time.monotonic() + 60
        while opened < CONNECTIONS:
            assert time.monotonic() < deadline, "the server did not start"
            with suppress(ConnectionRefusedError):
                connection = connections.enter_context(socket.create_connection(("127.0.0.1", port)))
                connection.sendall(b"GET /%s HTTP/1.1\r\nHost: here\r\n\r\n" % (b"poll" if opened % 2 else b"health"))
                opened += 1
        yield server.pid, port
        assert not os.listdir(folder), "a healthy server was reported"


def requests_a_second(port: int, seconds: float, pause: float = 0.0) -> float:
    connection, count, until = http.client.HTTPConnection("127.0.0.1", port), 0, time.monotonic() + seconds
    while time.monotonic() < until:
        connection.request("GET", "/health")
        connection.getresponse().read()
        count += 1
        time.sleep(pause)
    return count / seconds


def main(python: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with serving([str(TOOLS / "hangdoc"), "run", "--", python]) as (pid, port), serving([python]) as (_, bare):
        requests_a_second(port, WARM_UP, pause=1)
        own = [stat.pid for stat in procfs.tree([pid]) if is_ours(stat)]
        before = sum(map(cpu_seconds, own))
        requests_a_second(port, SECONDS, pause=1)
        print(f"Watching takes {(sum(map(cpu_seconds, own)) - before) / SECONDS:.2%} of a core.", flush=True)
        # Both are loaded at once, so that they share whatever else the machine does.
        with ThreadPoolExecutor(2) as pool:
            rounds = [list(pool.map(requests_a_second, (port, bare), [ROUND_SECONDS] * 2)) for _ in range(ROUNDS)]
        ratios = [watched / alone for watched, alone in rounds]
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
        print(f"Its throughput is {statistics.median(ratios):.3f} of an unwatched twin's ({spread}).")


if __name__ == "__main__":
    main(sys.argv[1])
