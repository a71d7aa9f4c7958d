format: 1
id: permits-used-up
family: pool-starvation
priority: 39
symptom: true
summary: >-
  {waiter} waits for a semaphore whose permits are all taken and are not given back.
remedy: Take the semaphore with `with`, so that an error releases it too, and never while you already hold it.
library_remedy: >-
  If this is a pool of {library}'s, every slot is taken: close each connection, response or session with `with`, so that
  errors give it back too, and do not ask for a second while you hold one.
threads:
  - {name: waiter, awaited: true, calls: '(^|/)threading\.py:(acquire|__enter__) > wait$'}
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'threading.py:acquire', './train.py:14:main']}
