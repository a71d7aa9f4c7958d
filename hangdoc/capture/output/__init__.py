"""Read what the job prints, and reduce it to memory failures, signs of progress and its last lines."""
