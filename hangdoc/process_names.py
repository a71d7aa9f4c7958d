"""What hangdoc's processes call themselves, so that each can tell the others from a job."""

FRONT_NAME, WATCHER_NAME = "hangdoc-run", "hangdoc-watcher"
