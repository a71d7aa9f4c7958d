"""Keep those of a signature's links that are about the job at hand."""

import re

from hangdoc.diagnose.matching.matcher import Match, MatchScope
from hangdoc.formats.patterns import built_in
from hangdoc.libraries.known import libraries

REPOSITORY = re.compile(r"https://github\.com/([^/]+/([^/]+))/")
EVERY_JOBS = "python/cpython"


def relevant(scope: MatchScope, match: Match) -> tuple[str, ...]:
    """Return the links, without the reports on libraries that the threads are not in. A user's own are all kept."""
    if match.limited:
        return match.signature.links
    nodes = [*(node for nodes in match.threads.values() for node in nodes), *scope.ring]
    labels = "\n".join({label for stack in {node.stack for node in nodes} for label in stack.labels})
    return tuple(link for link in match.signature.links if _is_about(link, labels))


def _is_about(link: str, labels: str) -> bool:
    found = REPOSITORY.match(link)
    if not found or found[1] == EVERY_JOBS:
        return True
    trackers = (each.tracker for each in libraries() if each.tracker and each.tracker.repository == found[1])
    name = re.escape(found[2].removesuffix("-python"))
    in_its_code = re.search(rf"-packages/{name}\w*[/.]|\b{name}::|^lib{name}", labels, re.IGNORECASE | re.MULTILINE)
    return bool(in_its_code) or any(built_in(tracker.frames).search(labels) for tracker in trackers)
