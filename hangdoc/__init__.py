"""hangdoc notices when a Python job hangs, says why, and ends it."""

__version__ = "0.1.0"


def guard(
    memory_limit: int | str | None = None, *, stall: float | str = 60, kill: bool = False, out: str = "hangdoc-reports"
) -> None:
    """Watch this process as `hangdoc run` would, and explain its memory failures.

    With `memory_limit`, a size such as "12G" or "auto", an oversized request raises an exception. A hung job is
    reported, and ended only with `kill`. A later call changes only the limit.
    """
    from hangdoc.modes.guard import in_job

    in_job.guard(memory_limit, stall, kill, out)
