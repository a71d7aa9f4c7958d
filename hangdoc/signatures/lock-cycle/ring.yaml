format: 1
id: ring
family: lock-cycle
priority: 88
fault: true
certainty: proved
summary: Threads wait for each other in a ring, each for a lock that the next one holds, or for its end.
remedy: Take the locks in the same order everywhere, and release a lock before joining a thread that needs it.
library_remedy: >-
  The locks are {library}'s own. Give each thread its own connection or object, or put one lock of your own around these
  calls. A newer {library} may take them in one order.
ring: {has: [lock, rlock, mutex, rwlock, join]}
blame: [ring]
example:
  threads:
    - {wait: lock, holder: 1, frames: ['./train.py:14:train']}
    - {wait: lock, holder: 0, frames: ['./train.py:8:checkpoint']}
