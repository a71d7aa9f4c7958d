"""Put a verdict into words: the chain of waits, what spares a job, and what is live beside it."""
