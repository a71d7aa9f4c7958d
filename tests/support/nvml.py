"""A stand-in for NVIDIA's library, which the real binding loads and a test steers."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple


class User(NamedTuple):
    """A process on a card. `busy` is whether it is now, or the `time.time()` at which it last was."""

    pid: int
    busy: bool | float = False
    memory: int = 1 << 30
    shown_as: int = 0
    """The PID that its work is credited to, if not its own."""


def card(*users, flags="", utilisation=None):
    """Flags: mig, mps, lost, not-found, unsupported, no-list, no-sizes, hot, capped; on the first, hang or crash."""
    if utilisation is None:
        utilisation = 90 if any(user.busy is True for user in users) else 0
    lines = [f"card {utilisation} [{flags}]"]
    for pid, busy, memory, shown_as in users:
        lines.append(f"process {pid} {memory} {shown_as or pid} {1 if busy is True else int(busy * 1e6)}")
    return "\n".join(lines) + "\n"


class StandIn:
    """Add `environment` to hangdoc's. It begins with one idle card."""

    def __init__(self, folder):
        source = Path(__file__).with_name("nvml_stand_in.c")
        subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", folder / "libnvidia-ml.so.1"], check=True)
        self.state = folder / "cards.txt"
        self.environment = {"LD_LIBRARY_PATH": str(folder), "NVML_STAND_IN": str(self.state)}
        self.show(card())

    def show(self, *cards):
        draft = self.state.with_suffix(".new")
        draft.write_text("".join(cards))
        os.replace(draft, self.state)
