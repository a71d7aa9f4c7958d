"""What the two processes of `hangdoc run` say to each other.

The watcher sends one of these letters before it acts. The supervisor sends the job's exit status, as digits, once.
"""

import socket
from typing import NamedTuple

from hangdoc.linux.procfs import Identity
from hangdoc.modes.run.restarts import Attempt
from hangdoc.modes.run.spool import Spool

ENDING, ENDING_PART = b"E", b"P"
NEEDS_STATUS = b"S"
"""The watcher needs the status even if that is 0, to bring an incident up to date or to sign out as a rank."""
GIVING_UP = b"G"
"""The job's root did not die of SIGKILL, so there is no status to wait for."""
OWN_STATUS = b"O"
"""Three digits follow, with the status to give for the ended job in place of ENDED_BY_HANGDOC."""
RESTART = b"R"
"""The command is to be run again. How this attempt ended follows, as the last thing that the watcher says."""
SIGNALLED = b"!"
"""It follows the status if someone has told the job to stop."""
INTERRUPTED = b"^"
"""It comes between those two if that was Ctrl-C or Ctrl-\\, after which a person is waiting for the prompt."""
ENDED_BY_HANGDOC = 124


class Handover(NamedTuple):
    command: list[str]
    job: Identity
    hook_pipe: int
    orders: int
    """The file that the pytest plugin reads."""
    spools: dict[str, Spool]
    files: dict[int, int]
    """The standard streams that go straight to a file, each with where in it the job's output starts."""
    ancestor: socket.socket | None
    """Under Yama, where to ask for what only the job's ancestor may read."""
    recording: int | None
    """The descriptor of the file that `--record` names."""
    last_attempt: Attempt
