format: 1
id: native-worker-awaits-future
family: pool-starvation
priority: 58
fault: true
certainty: suspected
summary: >-
  {caller} waits for {library}'s thread pool, and a worker of that pool itself waits for a future, whose work may be queued
  behind it.
remedy: >-
  Give {library} more threads, and do not call it from code that runs on its threads. Otherwise upgrade it.
threads:
  - {name: caller, awaited: true, in_library: true, users_code: true, wait: [futex]}
  - name: worker
    main: false
    background: false
    wait: [futex]
    frames: '!([^\n]*Future\w*(<[^\n]*>)?::(Do)?[Ww]ait|std::__future_base|std::__atomic_futex|[^\n]*LockLatch::wait|[^\n]*::block_on)'
    not_frames: '/threading\.py:_bootstrap$|Runtime::block_on'
none:
  - {wait: [gil, running]}
  - {role: collective}
blame: [caller, worker]
example:
  threads:
    - {frames: ['store/db.py:count', './job.py:9:count']}
    - {frames: ['libstore.so!store::FutureImpl::Wait()', 'libstore.so!store::Pool::Work()', 'libc.so.6!start_thread']}
