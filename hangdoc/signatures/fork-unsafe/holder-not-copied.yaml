format: 1
id: holder-not-copied
family: fork-unsafe
priority: 93
fault: true
summary: >-
  This process was forked while another thread held a lock. {child} waits for it, and its holder does not exist on
  this side of the fork.
remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before any thread is started. Do no locking in a
  subprocess's preexec_fn.
library_remedy: >-
  Start workers with multiprocessing.get_context("spawn"), or fork before {library} is first used.
links:
  - https://github.com/python/cpython/issues/91776
  - https://github.com/pytorch/pytorch/issues/75147
threads:
  - {name: child, forked: true, holder_gone: true}
blame: [child]
example:
  forked: true
  threads:
    - {wait: child, peer: 1, frames: ['./train.py:20:main']}
    - {process: 1, wait: mutex, holder_gone: true, frames: ['libcache.so!lookup', './train.py:12:child']}
