"""Closer examinations of single threads, which are made only when the verdict depends on them."""
