"""The program that talks to Apprise, apart from hangdoc so that a dead endpoint holds nothing up.

It reads one request as JSON, because URLs on a command line would be there for all to read. It writes `ready` once it
has loaded Apprise, and then for each URL its index and one of `sent`, `failed`, `valid` and `invalid`.
"""

import json
import logging
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from hangdoc.linux.process_names import WATCHER_NAME
from hangdoc.linux.system_calls import PR_SET_NAME, prctl

LONGEST_LIFE = 60
WITHOUT_CODE = ("NotifyWorkflows",)
"""Services whose Markdown has links but no way to quote code: the cards of Teams."""


def say(text: str) -> None:
    with suppress(OSError):  # hangdoc may have exited, and the message is still to be sent.
        os.write(1, f"{text}\n".encode())


def _post(services: Any, request: dict[str, str]) -> bool:
    """Apprise turns Markdown into each service's own quoting, and escapes text for those that read markup."""
    service = services[0]
    if hasattr(service, "ping_payload"):
        # For Discord's embeds it would make a mention of every @name, quoted or not. Only the URL's `ping` is wanted.
        wanted = service.ping_payload(" ".join(service.ping))
        service.ping_payload = lambda *_: wanted
    form = "text" if type(service).__name__ in WITHOUT_CODE else "markdown"
    return bool(services.notify(request[form], request["title"], "failure", body_format=form))


def main() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(LONGEST_LIFE)
    prctl(PR_SET_NAME, WATCHER_NAME.encode())  # It may outlive its watcher, and is no part of a restarted job.
    request = json.load(sys.stdin)
    logging.disable()
    import apprise

    services = [apprise.Apprise(asset=apprise.AppriseAsset(interpret_emojis=False)) for _ in request["urls"]]
    valid = [bool(service.add(url)) for service, url in zip(services, request["urls"], strict=True)]
    say("ready")

    def send(index: int) -> None:
        if not valid[index] or not request["text"]:
            say(f"{index} {'valid' if valid[index] else 'invalid'}")
        elif _post(services[index], request):
            say(f"{index} sent")
        else:
            say(f"{index} failed")

    with ThreadPoolExecutor(len(services)) as pool:
        list(pool.map(send, range(len(services))))


if __name__ == "__main__":
    main()
