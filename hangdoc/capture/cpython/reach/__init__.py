"""Read from outside what each Python thread and signal handler of a process could come to touch.

`read.read_reach` is the way in. It starts a `walk` from each thread's `roots` and from each of the `handlers`, over a
`graph` of the job's objects, code and names, and reports which of the other threads' `goals` each walk came upon.
"""
