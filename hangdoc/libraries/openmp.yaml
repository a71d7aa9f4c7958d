# The OpenMP runtimes of GCC, LLVM and Intel.
library: OpenMP
variables: '(OMP|KMP|GOMP)_\w+'
bystanders:
  - id: gomp-team
    idle: waits for a parallel region
    wakes: native waits
    at: '!gomp_thread_start'
    example: {frames: ['libc.so.6!syscall', 'libgomp.so.1!gomp_thread_start']}
    counter_example:
      frames: ['libtorch_cpu.so!at::internal::invoke_parallel()', 'libgomp.so.1!gomp_thread_start']
      wait: running

  - id: kmp-team
    idle: waits for a parallel region
    wakes: native waits
    frames: '!__kmp_fork_barrier'
    example: {frames: ['libc.so.6!syscall', 'libiomp5.so!__kmp_fork_barrier']}
    counter_example: {frames: ['libiomp5.so!__kmp_invoke_microtask'], wait: running}
