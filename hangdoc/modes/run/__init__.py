"""`hangdoc run`: a supervisor that starts the job and stands in for it, and a separate process that watches it."""
