# The C and C++ runtimes, and the kernel under them.
library: libc
variables: 'MALLOC_\w+|LD_PRELOAD'
binaries:
  libc.so.6: '(^|/)(sysdeps|nptl|csu|malloc|libio|stdlib|misc|posix|signal)/|syscall-template\.S!|^(\./)?(pthread_\w+|lowlevellock|malloc|arena|exit|sem_\w+)\.c!|^[^!]*!(_*GI_|_*(libc|pthread|lll|futex)_|_L_lock|_IO_|(syscall|poll|select|epoll_wait|read|write|waitpid|wait4|nanosleep|usleep|sched_yield|clone3?|start_thread|_start)$|__(psynch|semwait|ulock|select|wait4|read|write))'

roles:
  teardown: [{frames: '::(~\w+|([Jj]oin|[Ss]hut_?[Dd]own|[Ss]top|[Cc]lose)\w*)\(', wait: [futex]}]
  exiting: [{frames: '!(exit|__run_exit_handlers)$'}]
  past-python: [{frames: '^libc[-.][^!\n]*!(exit|__run_exit_handlers)$'}]

plumbing:
  - '^(libc|libpthread|librt|libdl|libm|libstdc\+\+|libc\+\+|libffi|ld-linux[\w-]*|ld-musl[\w-]*|ld)[-.][^!\n]*!|^\[vdso]!|^!\?\?$'
  - '!(\w+ )?std::(\w+::)?(condition_variable|\w*mutex|unique_lock|lock_guard|thread::join|this_thread|__future_base|__atomic_futex)'
  - '!_*(GI_+)?(futex|pthread_|lll_|new_sem_|do_futex|sem_(timed|clock)?wait|syscall|libc_|clone|start_thread|nanosleep|clock_nanosleep)'
  - '!(__gthread|execute_native_thread_routine)'
  - '^\[kernel]!_*(switch_to|(preempt_)?schedule|entry_SYSCALL|do_syscall|system_call|ret_f|el0|invoke_syscall|x64_sys_call)'
