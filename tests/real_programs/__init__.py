"""Healthy programs that others wrote, each left idle and then kept busy under hangdoc."""
