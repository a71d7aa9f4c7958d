format: 1
id: blas-atfork
family: fork-unsafe
priority: 93
fault: true
summary: fork() is stuck in OpenBLAS's handler, which stops its threads while another thread uses them or forks too.
remedy: Set OPENBLAS_NUM_THREADS=1, upgrade OpenBLAS, or start processes from one thread at a time.
links:
  - https://github.com/OpenMathLib/OpenBLAS/issues/2270
  - https://github.com/tensorflow/tensorflow/issues/13802
threads:
  - {name: forker, frames: ['!blas_thread_shutdown_', '!_*(libc_)?fork$|!__run_(pre)?fork_handlers']}
blame: [forker]
example:
  threads:
    - frames: ['libopenblas.so.0!blas_thread_shutdown_', 'libc.so.6!__libc_fork']
