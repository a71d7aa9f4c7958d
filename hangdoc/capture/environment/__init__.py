"""Read what the job runs on: its variables, its packages and the machine."""
