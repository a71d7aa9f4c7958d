"""Load the signatures for a watcher whose job is already running, and which must therefore not wait for a disk."""

from collections.abc import Sequence

from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.linux import deadline
from hangdoc.watch.reporter import Reporter


def catalogue_for_watcher(paths: Sequence[str], reporter: Reporter) -> Catalogue:
    """Return the user's signatures with the built-in ones, or only the latter if the user's files do not answer."""
    try:
        return deadline.within(deadline.WRITING, "the user's signatures", lambda: Catalogue.for_user(paths))
    except deadline.NoAnswer as error:
        reporter.complain(f"your own signatures are not used: {error.strerror}")
        return Catalogue()
