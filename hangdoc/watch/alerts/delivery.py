"""Send one message to the `--notify` URLs, and learn what became of it. A URL is a secret, and is never shown."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec

from hangdoc.model.errors import HangdocError
from hangdoc.model.message import Message

TIME_TO_LOAD = 30.0
FORMS = "https://github.com/caronc/apprise/wiki"
WEBHOOK_FORMS = {"https://": "jsons://", "http://": "json://"}
PROBLEMS = {
    "failed": "could not be reached, or refused the message",
    "invalid": f"is not one that Apprise can use; see {FORMS}",
    "": "has not answered",
}


class Delivery:
    def __init__(self, urls: Sequence[str], message: Message, complain: Callable[[str], None] = lambda _: None) -> None:
        """Without a body, the URLs are only checked. `complain` hears of each failure as soon as it is known."""
        self._urls, self._complain = urls, complain
        self._ready = threading.Event()
        self._outcomes = [""] * len(urls)
        request = json.dumps({"urls": urls, **message._asdict()}).encode()
        self._thread = threading.Thread(target=self._run, args=(request,), name="notify", daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def wait(self, seconds: float) -> list[str]:
        """Give the endpoints this long to answer, and return a sentence for each that has failed or has not."""
        self._ready.wait(TIME_TO_LOAD)
        self._thread.join(seconds)
        return [self._problem(index) for index, outcome in enumerate(self._outcomes) if outcome in PROBLEMS]

    def _problem(self, index: int) -> str:
        scheme = re.match(r"[a-z]{1,20}://", self._urls[index])
        name = f"--notify URL {index + 1}" + (f" ({scheme[0]}…)" if scheme else "")
        if self._outcomes[index] == "invalid" and scheme and scheme[0] in WEBHOOK_FORMS:
            return (
                f"{name} does not say what to send. For a webhook that takes JSON, write {WEBHOOK_FORMS[scheme[0]]} in"
                f" place of {scheme[0]}. For a service, use its own form, such as slack://…; see {FORMS}"
            )
        return f"{name} {PROBLEMS[self._outcomes[index]]}"

    def _run(self, request: bytes) -> None:
        home = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
        program = f"import sys; sys.path[0] = {home!r}; from hangdoc.watch.alerts.sender import main; main()"
        pipe, command = subprocess.PIPE, [sys.executable, "-c", program]
        with (
            suppress(OSError),
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd="/", start_new_session=True
            ) as sender,
        ):
            assert sender.stdin and sender.stdout
            sender.stdin.write(request)
            sender.stdin.close()
            for line in sender.stdout:
                self._ready.set()
                if answer := re.fullmatch(rb"(\d+) (\w+)\n", line):
                    self._outcomes[int(answer[1])] = answer[2].decode()
        self._ready.set()
        for index, outcome in enumerate(self._outcomes):
            if outcome in PROBLEMS:
                self._complain(self._problem(index))


def check(urls: Sequence[str]) -> None:
    """Raise HangdocError unless Apprise is there and can use every URL. Nothing is sent."""
    if not find_spec("apprise"):
        raise HangdocError(
            "--notify needs Apprise; add it to hangdoc with `pip install apprise` or `pipx inject hangdoc apprise`"
        )
    if problems := Delivery(urls, Message("", "", "")).wait(TIME_TO_LOAD):
        raise HangdocError(problems[0])
