"""Tell which processes the kernel killed for lack of memory, and what they were doing shortly before."""
