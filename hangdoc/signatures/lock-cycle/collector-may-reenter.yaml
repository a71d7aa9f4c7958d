format: 1
id: collector-may-reenter
family: lock-cycle
priority: 79
certainty: suspected
summary: >-
  The garbage collector has interrupted {waiter} to finalise an object, whose clean-up waits for {waiter.lock}. The code
  that was interrupted may hold that lock.
remedy: >-
  Close such objects yourself, with `with`, and do no locking in __del__, a weakref callback or a generator's `finally`.
library_remedy: >-
  Close each response, iterator or other object that you get from {library}, with `with` or close(), even if you have
  read only a part of it, so that none is left to the garbage collector.
threads:
  - name: waiter
    awaited: true
    wait: [lock]
    timed: false
    has_holder: false
    frames: '!(gc_collect\w*|_PyGC_Collect\w*|_Py_RunGC|collect_(with_callback|generations))$'
    not_frames: '(^|/)threading\.py:(wait|join)$|!_?Py_Finalize'
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['store/pool.py:release', 'python!gc_collect_main', 'store/pool.py:take', './job.py:9:fetch']}
