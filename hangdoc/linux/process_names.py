"""How hangdoc marks its own processes and log lines, so that it can tell them from a job's."""

SUPERVISOR_NAME, WATCHER_NAME, RELAY_NAME = "hangdoc-run", "hangdoc-watcher", "hangdoc-relay"
WITNESS_VARIABLE = "HANGDOC_WITNESS"
"""Set in the environment of the `cat` through which `hangdoc run` learns which signals went to the whole group."""
LOG_PREFIX = "hangdoc -v: "
"""Starts each line that `-v` writes, which may land in the same file as the job's output."""
