# OpenBLAS, which NumPy and SciPy ship.
library: OpenBLAS
variables: 'OPENBLAS_\w+'
tracker: {repository: OpenMathLib/OpenBLAS, priority: 60, frames: '^lib(scipy_)?openblas|!(exec_blas|blas_thread)'}
bystanders:
  - id: blas-pool
    idle: waits for work
    wakes: native waits
    at: '!blas_thread_server'
    example: {frames: ['libc.so.6!syscall', 'libopenblas.so!blas_thread_server']}
    counter_example: {frames: ['libopenblas.so!dgemm_kernel', 'libopenblas.so!blas_thread_server'], wait: running}
