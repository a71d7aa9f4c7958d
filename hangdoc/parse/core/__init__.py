"""Read core files."""
