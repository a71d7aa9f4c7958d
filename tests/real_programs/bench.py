"""What a program's entry in the table can do: give it input, ask it for a page, and wait for the effect."""

import json
import os
import socket
import urllib.request
from pathlib import Path

from tests.support.jobs import until

PORT = 8000
"""Every program has a network of its own, so all can use one port."""
PATIENCE = 240
"""Eight programs may be starting on two cores."""


class Exited(Exception):
    """The program has gone while something was awaited of it."""


class Bench:
    """It stands in the program's folder. Each piece of work has a number, and most leave the file `done/NUMBER`."""

    def __init__(self):
        self.job = None
        os.mkdir("done")
        os.mkfifo("requests")
        # While this is open, a reader of the pipe waits, and never sees its end.
        self._requests = os.open("requests", os.O_RDWR)

    def wait(self, condition, what):
        def holds():
            if self.job and self.job.poll() is not None:
                raise Exited(f"exit status {self.job.returncode} before {what}")
            return condition()

        until(holds, what, PATIENCE)

    def wait_for_port(self, port=PORT):
        def listens():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        self.wait(listens, f"port {port}")

    def wait_for_output(self, text):
        self.wait(lambda: text in self.job.output, repr(text))

    def wait_until_done(self, number):
        self.wait(Path("done", number).exists, f"piece {number}")

    def request(self, number):
        """Have whoever reads the pipe `requests` do a piece of work."""
        os.write(self._requests, f"{number}\n".encode())
        self.wait_until_done(number)

    def type(self, text):
        self.job.stdin.write(f"{text}\n".encode())
        self.job.stdin.flush()

    def page(self, path, body=None, method=None):
        """Return the answer of the program's web server. A body is sent as JSON."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{PORT}{path}", data, headers, method=method)
        with urllib.request.urlopen(request) as answer:
            return answer.read().decode()

    def fetch(self, path, expected, body=None, method=None):
        page = self.page(path, body, method)
        assert expected in page, f"{path} lacks {expected!r}: {page[:200]!r}"
