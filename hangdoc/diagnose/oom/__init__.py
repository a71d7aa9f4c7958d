"""Explain a job's memory failures."""
