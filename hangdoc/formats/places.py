"""Where hangdoc keeps a user's files."""

import os
from contextlib import suppress

SYSTEM_CONFIGURATION, SYSTEM_RUNTIME, SYSTEM_REPORTS = "/etc/hangdoc", "/run/hangdoc", "/var/lib/hangdoc"
REPORTS_POINTER = "reports-folder"


def _folder(variable: str, default: str) -> str | None:
    """Return hangdoc's folder under an XDG variable's directory, or under its default; None where there is no home."""
    base = os.environ.get(variable, "")
    if not os.path.isabs(base):
        base = os.path.expanduser(default)
    return os.path.join(base, "hangdoc") if os.path.isabs(base) else None


def configuration_folder() -> str | None:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def signature_folders() -> list[str]:
    """Return the user's own folder of signatures, in a list that is empty if it does not exist."""
    folder = configuration_folder()
    return [f"{folder}/signatures"] if folder and os.path.isdir(f"{folder}/signatures") else []


def configuration_file() -> str | None:
    folder = SYSTEM_CONFIGURATION if os.geteuid() == 0 else configuration_folder()
    return folder and f"{folder}/config.yaml"


def runtime_folders() -> list[str]:
    """Return the folders in which daemons record what they watch, this user's own first."""
    if chosen := os.environ.get("HANGDOC_RUNTIME_DIR"):
        return [chosen]
    own = None if os.geteuid() == 0 else _folder("XDG_RUNTIME_DIR", "") or _folder("XDG_STATE_HOME", "~/.local/state")
    return [*filter(None, [own]), SYSTEM_RUNTIME]


def daemons_report_folders() -> list[str]:
    """Return the folders in which a daemon may have saved this user's incidents. Some may not exist."""
    folders = [SYSTEM_REPORTS]
    for runtime in runtime_folders():
        with suppress(OSError), open(f"{runtime}/{REPORTS_POINTER}", "rb") as pointer:
            folders.append(os.fsdecode(pointer.read(4096)))
    return folders
