format: 1
id: slot-left-taken
family: dead-worker
priority: 71
fault: true
summary: >-
  {event}, and {waiter} waits for a lock, a permit or a pool's slot, which that thread may have taken and not given back.
remedy: Mend that error. Take the lock, the permit or the connection with `with`, so that an error gives it back too.
threads:
  - name: waiter
    awaited: true
    timed: false
    calls: '(^|/)threading\.py:(acquire|__enter__) > wait$'
history: {kind: thread-exception, any_age: true}
blame: [event, waiter]
example:
  history: thread-exception
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'threading.py:acquire', './job.py:9:fetch']}
