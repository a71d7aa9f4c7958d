# An idle worker waits in another place than a caller does. That tells them apart in a library without symbols too.
format: 1
id: native-worker-waits
family: pool-starvation
priority: 57
fault: true
certainty: suspected
summary: >-
  {caller} waits for {library}'s thread pool, and a worker of that pool itself waits for a result, which may be queued
  behind it.
remedy: >-
  Give {library} more threads, and do not call it from code that runs on its threads. Otherwise upgrade it.
threads:
  - {name: caller, awaited: true, in_library: true, users_code: true, wait: [futex]}
  - {name: worker, main: false, background: false, wait: [futex], waits_like: caller, not_frames: '/threading\.py:_bootstrap$'}
none:
  - {wait: [gil, running]}
  - {role: collective}
blame: [caller, worker]
example:
  threads:
    - {frames: ['/lib/site-packages/store/core.so!park', '/lib/site-packages/store/core.so!get', './job.py:9:count']}
    - {frames: ['/lib/site-packages/store/core.so!park', '/lib/site-packages/store/core.so!get', 'libc.so.6!start_thread']}
