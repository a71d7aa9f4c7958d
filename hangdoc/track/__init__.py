"""Follow one job over time: Looks go in, and a Snapshot comes out. Nothing here reads a clock, a file or a process."""
