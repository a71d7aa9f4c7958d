"""What a job shows of the installed library in which one of its threads waits."""

import re

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.stacks import library_of
from hangdoc.libraries.source_files import is_standard_file, package_of
from hangdoc.model.snapshot import Frame

STANDARD_MODULE = re.compile(r"(?:/python3[\d.]*t?/|^<frozen )(\w+)")
TAKES_A_LOCK = re.compile(r"(.*:(__enter__|acquire))?")
"""What a thread that takes a lock has called. One that waits for an event or a queue has called more."""


def library_name(node: Node) -> str:
    """Return the library in which a thread waits. A compiled part, such as `x_runtime`, goes by its caller's name."""
    library = node.stack.library
    return next(
        (name for name in map(library_of, node.stack.inside) if name and library.startswith(f"{name}_")), library
    )


def lock_keeper(node: Node) -> str:
    """Return the package or the standard module whose own lock a thread waits for, or "" if it may be the user's."""
    stack, site = node.stack, node.stack.python_site
    if node.wait.kind in ("mutex", "rwlock"):
        return library_name(node)
    if node.wait.kind not in ("lock", "rlock") or not site or not TAKES_A_LOCK.fullmatch(stack.call):
        return ""
    return standard_module(site) or (library_name(node) if package_of(site.file or "") else "")


def standard_module(frame: Frame) -> str:
    """Return the module of Python's standard library that a frame lies in, or "" if there is none."""
    module = STANDARD_MODULE.search(frame.file or "")
    return module[1] if module and is_standard_file(frame.file or "") else ""


def with_version(job: Job, library: str) -> str:
    version = next((version for name, version in job.snapshot.versions if name.lstrip("_") == library), "")
    return f"{library} {version}".strip()


def threads_stayed(job: Job, node: Node) -> bool:
    """Return whether the parent of a forked process has threads of the library in which it waits, and it has none."""
    stack, library = node.stack, node.stack.library
    # A library's own worker, such as a DataLoader's, has the user's frames only from before the fork.
    is_own_worker = any(label.endswith(":_bootstrap") for label in stack.labels[: len(stack.inside)])
    if not library or not node.process.forked or is_own_worker:
        return False

    def has_threads(pid: int) -> bool:
        others = (each for each in job.living.get(pid, ()) if not each.is_main and not each.stack.users)
        return any(
            library in each.thread.name.lower() or library in map(library_of, each.stack.frames) for each in others
        )

    return has_threads(node.process.ppid) and not has_threads(node.pid)
