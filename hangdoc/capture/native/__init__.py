"""Native stacks: copy them through ptrace, unwind the copy with gdb or drgn, and name the addresses."""
