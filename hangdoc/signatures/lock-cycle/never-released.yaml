format: 1
id: never-released
family: lock-cycle
priority: 44
symptom: true
certainty: suspected
summary: >-
  {waiter} waits for {waiter.lock}, which nothing was seen to release. It was taken with acquire() or in another process, so its
  holder is not known: the locks may be taken in a ring, or a release was skipped.
remedy: Take locks with `with`, in the same order everywhere. hangdoc can then name a thread that holds one.
library_remedy: >-
  The lock is {library}'s own. Finish or close the earlier call, transaction or iterator first, with `with` so that
  errors close it too, or use a second connection or object. Otherwise upgrade {library}.
threads:
  - name: waiter
    awaited: true
    users_code: true
    wait: [lock, semaphore]
    timed: false
    has_holder: false
    not_frames: '(^|/)(threading|synchronize)\.py:(wait|join|_shutdown)$|(^|/)queues?\.py:'
  - {name: other, optional: true, users_code: true, wait: [lock, semaphore], not_frames: '\.py:(wait|join|get|put)$'}
same_process: false
blame: [waiter, other]
example:
  threads:
    - {wait: lock, frames: ['./train.py:14:train']}
    - {wait: lock, frames: ['./train.py:8:checkpoint']}
