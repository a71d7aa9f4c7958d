"""Turn the bytes of a saved log into clean lines."""
