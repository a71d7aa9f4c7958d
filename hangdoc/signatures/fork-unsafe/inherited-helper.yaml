format: 1
id: inherited-helper
family: fork-unsafe
priority: 67
fault: true
certainty: suspected
summary: >-
  The only thread of a forked process waits, in {child}, for another thread. An executor, queue or client made before
  the fork has no threads in the child. {event}
remedy: Make the executor or client in the child, or start workers with multiprocessing.get_context("spawn").
library_remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or make {library}'s client in the child and not before the
  fork.
links:
  - https://github.com/python/cpython/issues/100228
threads:
  - {name: child, main: true, forked: true, alone: true, wait: [lock], calls: '/concurrent/futures/_base\.py:|/threading\.py:wait\b|/queue\.py:(put|join)\b'}
history: {kind: fork, optional: true}
blame: [child, event]
example:
  forked: true
  threads:
    - {wait: child, peer: 1, frames: ['./train.py:20:main']}
    - {process: 1, wait: lock, frames: ['threading.py:wait', 'concurrent/futures/_base.py:result', './train.py:12:child']}
