"""`hangdoc.guard()`: the part that runs inside the job, and the separate process that watches it."""
