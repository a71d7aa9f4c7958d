"""The one loop that watches a job in every mode: when to look, what to do about it, and how to end it."""
