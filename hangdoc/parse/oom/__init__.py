"""Read memory failures from logs."""
