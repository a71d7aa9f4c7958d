"""Describe each thread of a snapshot: its stack, its role, its rank, and the words that a report uses for it."""
