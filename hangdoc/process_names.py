"""What hangdoc's processes call themselves, so that each can tell the others from a job."""

SUPERVISOR_NAME, WATCHER_NAME = "hangdoc-run", "hangdoc-watcher"
WITNESS_VARIABLE = "HANGDOC_WITNESS"
"""Set in the environment of the `cat` through which `hangdoc run` learns which signals went to the whole group."""
