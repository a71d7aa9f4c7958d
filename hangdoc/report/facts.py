"""The timeline of an incident, and the answers to an issue form."""

import math
import shlex
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.diagnose.threads import words
from hangdoc.formats.units import format_duration, format_size, plural
from hangdoc.model.diagnosis import ALARMING, Incident
from hangdoc.report import memory, summary

MOST_MOMENTS = 20
_FORM = {
    "TensorFlow": ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-rocm", "tensorflow-aarch64"),
    "Keras": ("keras", "keras-nightly", "tf-keras"),
    "PyTorch": ("torch",),
    "JAX": ("jax", "jaxlib"),
}


class Moment(NamedTuple):
    when: str
    what: str


def timeline(incident: Incident) -> list[Moment]:
    """Return the incident's moments, oldest first. A paste has none, unless it shows exceptions."""
    snapshot, diagnosis = incident.snapshot, incident.diagnosis
    # `happened` gives the age in its own words, and here that has a column.
    events = [(e.age, words.happened(replace(e, age=None))) for e in snapshot.history]
    if snapshot.live:
        events += [(event.age, memory.headline(event)) for event in snapshot.oom]
    events.sort(key=_oldest_first)
    if len(events) > MOST_MOMENTS:
        half = MOST_MOMENTS // 2
        events[half:-half] = [(events[half][0], f"… {plural(len(events) - 2 * half, 'more event')}")]
    if snapshot.live:
        if snapshot.observed:
            events.append((snapshot.observed, "hangdoc began to watch"))
        if diagnosis.verdict in ALARMING and 0 < diagnosis.stalled_for < snapshot.observed:
            events.append((diagnosis.stalled_for, "Last progress"))
        events.sort(key=_oldest_first)
    moments = [Moment("earlier" if age is None else f"-{format_duration(age)}", what) for age, what in events]
    taken = snapshot.taken.replace("T", " ").replace("+00:00", " UTC")
    if snapshot.live:
        moments.append(Moment("now", f"Reported as {diagnosis.verdict}, at {taken}"))
    return moments


def _oldest_first(event: tuple[float | None, str]) -> float:
    return -math.inf if event[0] is None else -event[0]


def form(incident: Incident) -> list[tuple[str, str]]:
    """Return labelled answers to TensorFlow's issue form, in its order, and then what else is known."""
    known, process = incident.environment, summary.subject(incident)
    packages = dict(known.packages)
    answers = []
    for label, names in _FORM.items():
        found = [name for name in packages if name in names or (label == "TensorFlow" and "tf-nightly" in name)]
        text = ", ".join(packages.pop(name) + ("" if name == names[0] else f" ({name})") for name in found)
        answers.append((label, text))
    pythons = (p.python for p in incident.snapshot.processes if p.python and p.python != "unknown")
    gpus = ", ".join(name if count == 1 else f"{count} x {name}" for name, count in Counter(known.gpus).items())
    size = f"{plural(known.cpus or 0, 'CPU')}, {format_size(known.memory_bytes)}" if known.memory_bytes else ""
    answers += [
        ("Python", known.python or next(pythons, "")),
        ("OS", ", ".join(filter(None, (known.os, known.kernel and f"Linux {known.kernel}", known.machine)))),
        ("CUDA", known.cuda),
        ("cuDNN", known.cudnn),
        ("NCCL", known.nccl),
        ("GPU driver", known.driver),
        ("GPU", gpus or ("none in use" if known.hangdoc and not _may_use_gpu(incident) else "")),
        ("Machine", size),
        ("Other packages", ", ".join(f"{name} {version}" for name, version in packages.items())),
        ("Job id", job_id(incident)),
        ("Command", shlex.join(process.command) if process else ""),
    ]
    return [(label, summary.clip(text, 600)) for label, text in answers if text]


def host(incident: Incident) -> str:
    process = summary.subject(incident)
    return (process.host if process else "") or next(iter(incident.environment.hosts), "")


def job_id(incident: Incident) -> str:
    """An incident that was saved without the field may still have Slurm's id among its variables."""
    return incident.environment.job_id or dict(incident.environment.variables).get("SLURM_JOB_ID", "")


def _may_use_gpu(incident: Incident) -> bool:
    snapshot = incident.snapshot
    seen = any("accelerator" in process.devices or process.blind for process in snapshot.processes)
    return seen or snapshot.ended or any("GPU" in (event.device or "") for event in snapshot.oom)
