"""Run the servers of tests/programs/servers under hangdoc, and be their clients from outside the job."""

import os
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.jobs import PATIENCE, PROGRAMS, until
from tests.support.watching import run

FOLDER = PROGRAMS / "servers"
STALL, QUIET_SECONDS = 3, 15
WATCHED = ("--stall", STALL, "--kill-after", 2 * STALL)


def line_of(fault):
    """Return the file and the line whose comment is this fault's name."""
    lines = ((path, *line) for path in FOLDER.glob("*.py") for line in enumerate(path.read_text().splitlines(), 1))
    return next((path.name, number) for path, number, text in lines if text.endswith(f"  # {fault}"))


def blamed(report):
    return [(Path(each["file"]).name, each["line"]) for each in report["findings"][0]["culprits"]]


class Served(ExitStack):
    """One server, with a port of its own and a store that never answers."""

    def __init__(self, jobs):
        super().__init__()
        self.jobs, store = jobs, self.enter_context(socket.create_server(("127.0.0.1", 0)))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        variables = {"PORT": self.port, "STORE": store.getsockname()[1], "QUIET_SECONDS": QUIET_SECONDS}
        self.environment = os.environ | {"PYTHONPATH": str(FOLDER)} | {k: str(v) for k, v in variables.items()}

    def start(self, *command, options=WATCHED):
        self.job = run(self.jobs, *options, "--", *command, env=self.environment)
        return self

    def serve(self, *words, python=sys.executable, options=WATCHED):
        return self.start(python, FOLDER / "serve.py", *words, options=options).wait_until_it_answers()

    def wait_until_it_answers(self):
        until(self.listens, "the server to listen")
        assert self.get("hello")
        return self

    def listens(self):
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def send(self, prompt, request="GET /{} HTTP/1.0\r\n\r\n"):
        connection = self.enter_context(socket.create_connection(("127.0.0.1", self.port), PATIENCE))
        connection.sendall(request.format(prompt).encode())
        return connection

    def get(self, prompt):
        return is_answered(self.send(prompt))

    def probe(self, prompt="health", pause=0.5):
        """Keep sending it requests from now on."""
        over = threading.Event()

        def check():
            while not over.wait(pause):
                with suppress(OSError):
                    self.send(prompt)

        threading.Thread(target=check, daemon=True).start()
        self.callback(over.set)


def is_answered(connection):
    with suppress(ConnectionResetError), connection, connection.makefile("rb") as answer:
        return b"ok" in answer.read()
    return False
