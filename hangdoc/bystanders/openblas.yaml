# OpenBLAS, which NumPy and SciPy ship.
format: 1
library: OpenBLAS
bystanders:
  - id: blas-pool
    idle: waits for work
    wakes: native waits
    at: '!blas_thread_server'
    example: {frames: ['libc.so.6!syscall', 'libopenblas.so!blas_thread_server']}
    counter_example: {frames: ['libopenblas.so!dgemm_kernel', 'libopenblas.so!blas_thread_server'], wait: running}
