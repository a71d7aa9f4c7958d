library: pyarrow
packages: [pyarrow]
ways_round:
  pool-starvation: Raise ARROW_IO_THREADS or pyarrow.set_io_thread_count, and pyarrow.set_cpu_count, to 2 or more.
