format: 1
id: handler-reenters
family: lock-cycle
priority: 87
fault: true
summary: A signal handler interrupted code that held a lock, and now waits for that lock.
remedy: >-
  A native signal handler may call only async-signal-safe functions, so no malloc, stdio or logging. Have it set a
  flag.
links:
  - https://github.com/bombela/backward-cpp/issues/97
threads:
  - {name: handler, wait: [futex, mutex, unknown], frames: ['!(__restore_rt|<signal handler called>|__kernel_rt_sigreturn)', '!_*(GI_+)?(libc_)?(malloc|calloc|free|realloc|lll_lock_wait_private)$']}
blame: [handler]
example:
  threads:
    - frames: ['libc.so.6!__lll_lock_wait_private', 'libc.so.6!malloc', 'libtrace.so!on_signal', 'libc.so.6!__restore_rt', 'libc.so.6!malloc']
