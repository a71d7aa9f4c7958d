format: 1
id: collector-reenters
family: lock-cycle
priority: 91
summary: >-
  The garbage collector finalised an object while its thread held {waiter.lock}. That object's clean-up needs the same
  lock, in {waiter}.
remedy: >-
  Close such objects yourself, with `with`, and do no locking in __del__, a weakref callback or a generator's `finally`.
library_remedy: >-
  Close each response, iterator or other object that you get from {library}, with `with` or close(), even if you have
  read only a part of it, so that none is left to the garbage collector.
links:
  - https://github.com/encode/httpcore/issues/996
  - https://github.com/Delgan/loguru/issues/712
ring: {has: [lock, mutex, rwlock], size: 1}
threads:
  - name: waiter
    held_by: waiter
    frames: '!(gc_collect\w*|_PyGC_Collect\w*|_Py_RunGC|collect_(with_callback|generations)|_PyGen_Finalize|PyObject_ClearWeakRefs)$|:__del__$'
blame: [waiter]
example:
  threads:
    - {wait: lock, holder: 0, frames: ['store/pool.py:release', 'python!gc_collect_main', 'store/pool.py:take', './job.py:9:fetch']}
