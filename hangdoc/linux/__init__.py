"""The kernel's interfaces: /proc, ptrace, cgroups, sockets and ELF. Nothing here knows what a job is."""
