"""Take the number of a piece of work from the harness, and mark that piece as done."""

from pathlib import Path

REQUEST_BYTES = 5
"""All requests have one length, so that several readers can share the pipe."""


def take():
    with open("requests", "rb", buffering=0) as requests:
        return requests.read(REQUEST_BYTES).decode().strip()


def mark(number):
    Path("done", number).touch()


if __name__ == "__main__":
    mark(take())
