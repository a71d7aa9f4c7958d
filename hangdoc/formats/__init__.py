"""Sizes, durations, patterns and YAML files as people write them, and the places where those files are kept."""
