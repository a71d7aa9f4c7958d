"""What each daemon on this machine says of itself, for `hangdoc status` and for Prometheus."""

import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec

from hangdoc.formats import places
from hangdoc.formats.valid_text import encoded
from hangdoc.linux import procfs
from hangdoc.model.diagnosis import ALARMING, Verdict

JOB_METRICS = (
    ("step", "The step that a job is in.", "step"),
    ("steps_per_second", "A job's recent rate.", "rate"),
    ("step_seconds", "How long a job's present step has taken.", "step_seconds"),
    ("requests", "The requests or tasks that a server has in hand.", "requests"),
    ("oldest_request_seconds", "How long the oldest of them has waited.", "oldest_request_seconds"),
)


class JobStatus(msgspec.Struct, frozen=True):
    pid: int
    user: int
    name: str
    verdict: Verdict = "unknown"
    stalled_for: float = 0.0
    processes: int = 1
    sources: tuple[str, ...] = ()
    step: int | None = None
    rate: float | None = None
    """Steps a second."""
    step_seconds: int | None = None
    """How long the present step has taken."""
    requests: int | None = None
    """The requests or tasks that it has in hand, if it is a server."""
    oldest_request_seconds: int | None = None


class DaemonStatus(msgspec.Struct, frozen=True):
    pid: int
    started: int
    out: str
    jobs: tuple[JobStatus, ...]


def replace_file(path: Path, data: bytes) -> None:
    """Replace a file atomically, with one that all can read, or raise OSError."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(data)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def own_file() -> Path:
    return Path(places.runtime_folders()[0], f"daemon-{os.getpid()}.json")


def publish(status: DaemonStatus, first_time: bool) -> None:
    if first_time:
        # This one stays, since `hangdoc report` must find the reports after the daemon has stopped too.
        _leave(own_file().with_name(places.REPORTS_POINTER), os.fsencode(status.out))
    _leave(own_file(), encoded(status))


def _leave(path: Path, data: bytes) -> None:
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    replace_file(path, data)


def running() -> list[DaemonStatus]:
    found = []
    for path in (path for folder in places.runtime_folders() for path in sorted(Path(folder).glob("daemon-*.json"))):
        with suppress(OSError, msgspec.MsgspecError):
            status = msgspec.json.decode(path.read_bytes(), type=DaemonStatus)
            if procfs.alive(procfs.Identity(status.pid, status.started)):
                found.append(status)
    return found


def metrics(jobs: tuple[JobStatus, ...], incidents: Counter[str], ended: int) -> bytes:
    verdicts = Counter(job.verdict for job in jobs)
    families: tuple[tuple[str, str, str, dict[str, float]], ...] = (
        ("jobs", "gauge", "Jobs being watched.", {v: verdicts[v] for v in get_args(Verdict) if v != "exited"}),
        (
            "incidents_total",
            "counter",
            "Incidents by verdict.",
            {v: incidents[v] for v in ("slow", *ALARMING, "exited")},
        ),
        ("ended_total", "counter", "Jobs, or parts of jobs, that hangdoc ended.", {"": ended}),
        ("last_scan_timestamp_seconds", "gauge", "When the daemon last went round.", {"": int(time.time())}),
    )
    lines = []
    for name, kind, meaning, values in families:
        lines += [f"# HELP hangdoc_{name} {meaning}", f"# TYPE hangdoc_{name} {kind}"]
        for verdict, value in values.items():
            labels = f'{{verdict="{verdict}"}}' if verdict else ""
            lines.append(f"hangdoc_{name}{labels} {value}")
    for name, meaning, field in JOB_METRICS:
        lines += [f"# HELP hangdoc_job_{name} {meaning}", f"# TYPE hangdoc_job_{name} gauge"]
        known = ((job.pid, getattr(job, field)) for job in jobs)
        lines += [f'hangdoc_job_{name}{{pid="{pid}"}} {value}' for pid, value in known if value is not None]
    return "\n".join([*lines, ""]).encode()
