"""Save what was seen of a job and what was decided, and play it back with no process and no waiting."""
