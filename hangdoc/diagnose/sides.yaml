# A paste often shows one side of a hang. Each entry loosens a signature, whose family, remedy and links it keeps, and
# gives a `suspected` finding. `collect` says what would settle it, and the other fields are as in a signature.

- signature: holder-blocked
  priority: 58
  summary: >-
    {needer} waits for the GIL. If it stays there, the GIL's holder is blocked in native code, often on something that
    this thread has.
  collect: "`py-spy dump --pid PID` marks the GIL's holder; that thread's native stack is the other side."
  threads:
    - {name: needer, wait: [gil]}

- signature: loader-lock
  priority: 84
  summary: >-
    {callback} needs the GIL while it holds the dynamic loader's lock. The GIL's holder may be waiting for that lock.
  collect: Look for a thread in dlopen, dlsym or dl_iterate_phdr.
  threads:
    - {name: callback, wait: [gil], frames: '!_*(GI_+)?(dl_iterate_phdr|dlopen|dl_open|dl_init)'}

- signature: ring
  priority: 45
  summary: >-
    {waiter} waits for a lock, and the dump does not say who holds it. Its holder may be waiting for this thread.
  collect: In gdb, `hangdoc-locks` (see `hangdoc gdb-script`) names the holder of each mutex.
  threads:
    - {name: waiter, background: false, wait: [mutex, rwlock, rlock]}

- signature: ring
  priority: 45
  summary: >-
    {waiter} waits for a logging lock, and the dump does not say who holds it. Its holder may be waiting for this thread.
  collect: Look for another thread inside a logging call.
  threads:
    - {name: waiter, wait: [lock], at: '/logging/__init__\.py:|/loguru/_handler\.py:'}

- signature: ring
  priority: 46
  summary: >-
    {first} and {second} each wait for a lock. The dump does not say who holds them, and each may hold the other's.
  collect: Check which locks the two have taken on the way to these lines.
  threads:
    - {name: first, wait: [lock], background: false, users_code: true, not_frames: '(^|/)(threading|queue)\.py:(wait|get|put|join)$'}
    - {name: second, unlike: first, wait: [lock], users_code: true, background: false, not_frames: '(^|/)(threading|queue)\.py:(wait|get|put|join)$'}

- signature: generator-thread-ended
  priority: 83
  summary: >-
    Python is finalising and frees a tf.data iterator, which waits for its threads. One that runs a generator can no
    longer take the GIL.
  collect: Look for a thread in GeneratorDatasetOp, and for an uncaught exception at the end of the log.
  threads:
    - {name: exit, frames: ['tensorflow::.*::~\w*Iterator', '!_?Py_Finalize(Ex)?$']}

- signature: reader-waits-for-writer
  priority: 60
  summary: '{parent} waits for a child, and {writer} is blocked writing, perhaps to a pipe that only the parent could empty.'
  collect: '`ls -l /proc/PID/fd` of both shows whether they share a pipe.'
  same_process: false
  threads:
    - {name: parent, wait: [child], frames: '\.py:'}
    - {name: writer, wait: [write]}

- signature: import-lock
  priority: 60
  summary: >-
    {importer} waits for a module that another thread is importing, and that import may be waiting for this thread.
  collect: Look for a thread whose stack passes through that module's `<module>` frame.
  threads:
    - {name: importer, wait: [lock], at: 'importlib[./]_bootstrap[^:]*:acquire$'}

- signature: handler-reenters
  priority: 80
  summary: A signal handler waits for a lock in {handler}, and the code that it interrupted may hold that lock.
  threads:
    - {name: handler, wait: [mutex, rwlock, lock], frames: '!(__restore_rt|<signal handler called>|__kernel_rt_sigreturn|_sigtramp)'}

- signature: finaliser-reenters
  priority: 79
  summary: A finaliser, {finaliser}, waits for a lock that the code it interrupted may hold.
  threads:
    - {name: finaliser, wait: [lock], frames: ':__del__$', at: '/logging/__init__\.py:|/loguru/_handler\.py:'}

- signature: inherited-lock
  priority: 72
  summary: >-
    A worker process waits for a lock in {child}. If it was forked while another thread held that lock, nothing will
    release it.
  collect: Check the start method, and whether the worker has any other thread.
  threads:
    - name: child
      wait: [lock, rlock, mutex, rwlock]
      frames: '/multiprocessing/process\.py:_bootstrap$|!(PyOS_AfterFork(_Child)?|_*(libc_)?fork|__run_(post)?fork_handlers|subprocess_fork_exec)$'
      not_frames: '(^|/)(threading|queue)\.py:(wait|get|put|join)$|/multiprocessing/spawn\.py:'

- signature: inherited-lock
  priority: 72
  summary: >-
    This process was forked, and waits for a lock in {child}. If another thread held that lock at the fork, nothing will
    release it.
  collect: Check whether the parent had other threads when it forked, and whether this process has any.
  threads:
    - name: child
      main: true
      forked: true
      wait: [lock, rlock, mutex, rwlock]
      not_frames: '(^|/)(threading|queue)\.py:(wait|get|put|join)$'
  none:
    - {main: false, users_code: true}

- signature: thread-pool
  priority: 57
  summary: >-
    {child} waits for a native thread pool, and the dump shows none of that pool's threads. A forked process has none.
  collect: Check with `info threads` whether the process has other threads, and whether it was forked.
  threads:
    - name: child
      background: false
      at: '!(gomp_(team_)?barrier_wait|gomp_team_(start|end)|GOMP_parallel|do_wait$|do_spin$|__kmp_|Eigen::Barrier::Wait)|^lib(gomp|iomp5|omp)[^!\n]*!'
      frames: '\.py:|!_?Py|!GOMP_parallel|!__kmpc_fork_call|Eigen::Barrier::Wait'
      not_frames: '!gomp_thread_start|!__kmp_launch|::WorkerLoop\('
  none:
    - {frames: '::WorkerLoop\(|!gomp_thread_start|!__kmp_launch'}

- signature: queue-not-drained
  priority: 80
  summary: >-
    A process is exiting and waits for a multiprocessing.Queue's feeder thread, which blocks if nothing reads the queue.
  collect: Look for that feeder in `_send`, and at what the reading process is doing.
  threads:
    - {name: exit, frames: '/multiprocessing/queues\.py:(_finalize_join|join_thread)$'}

- signature: library-destructor
  priority: 70
  summary: A library is being unloaded, and its destructor, in {unloader}, waits for a thread.
  collect: Look for the thread that it joins.
  threads:
    - name: unloader
      frames: ['!_*(GI_+)?(dlclose|dl_close|dl_fini|cxa_finalize)', '!_*(GI_+)?pthread_((clock|timed)?join|cond_)']

- signature: library-destructor
  priority: 56
  summary: A destructor on the main thread waits for other threads, which may have ended or may be stuck.
  collect: Look for the threads of the object that is being destroyed.
  threads:
    - {name: destructor, main: true, wait: [futex, join], frames: '::~\w+'}

- signature: executor-task
  priority: 76
  summary: >-
    The `with` block of an executor waits for its tasks, as in {task}. A healthy one looks the same while they run.
  collect: Check in a second dump whether the task has moved.
  same_process: false
  threads:
    - {name: task, optional: true, users_code: true, frames: '/concurrent/futures/(thread\.py:run|process\.py:_process_worker)$'}
    - {name: exit, frames: ['/concurrent/futures/(thread|process)\.py:shutdown$', '/concurrent/futures/_base\.py:__exit__$']}

- signature: busy-loop
  priority: 32
  summary: >-
    {runner} is running, with the GIL, and the main thread only waits for it. If it is there in every dump, that call is
    very slow or never ends.
  remedy: Profile that line with `py-spy record`. Look for a loop with no way out, or a regular expression that backtracks.
  threads:
    - {name: runner, main: false, wait: [running], users_code: true}
    - {name: waiter, main: true, wait: [lock, join, shutdown]}

- signature: inside-driver
  priority: 55
  summary: '{caller} is inside the GPU driver. A healthy step passes through there too, but does not stay.'
  collect: Add the output of `nvidia-smi`, and any Xid lines of the kernel log.
  threads:
    # The driver's own helper threads have no caller outside it.
    - name: caller
      at: '^lib(cuda|amdhip64|hsa-runtime64)\.so[^!\n]*!'
      frames: '\.py:|^python|^(?!lib(cuda\.|amdhip|hsa-|c[.-]|pthread|stdc))[^!\n]*!(?!\?\?|clone|start_thread)'
      background: false

- signature: inside-driver
  priority: 62
  summary: '{caller} is blocked inside the kernel''s GPU driver.'
  collect: Add the output of `nvidia-smi`, and any Xid lines of the kernel log.
  threads:
    - {name: caller, frames: '^\[kernel]!(_nv\d+|nvidia_|nv_|uvm_|os_acquire_|rm_|amdgpu_|kfd_|amdkfd|dma_fence_)'}

- signature: busy-loop
  priority: 50
  summary: '{spinner} is in a loop that spins while it waits for a flag.'
  collect: Check with `top -H` that it burns a core.
  threads:
    - {name: spinner, background: false, frames: '!_*(GI_+)?(sched_yield|pthread_spin_lock)$', not_frames: '::WorkerLoop\(|^libcuda'}

- signature: peer-is-silent
  priority: 31
  summary: '{reader} waits for an answer on a socket. The dump does not show whether it has a timeout.'
  threads:
    - {name: reader, main: true, wait: [read], channel: socket}
