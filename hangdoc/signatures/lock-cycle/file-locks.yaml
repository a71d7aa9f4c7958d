format: 1
id: file-locks
family: lock-cycle
priority: 89
fault: true
certainty: proved
summary: >-
  File locks are taken in a ring, which the kernel does not detect for flock(). A second open() of a file in one
  process is a second owner.
remedy: Take the locks in the same order everywhere, and each file's lock only once in a process.
ring: {has: [file-lock]}
blame: [ring]
example:
  threads:
    - {wait: file-lock, peer: 1, frames: ['./cache.py:8:update']}
    - {process: 1, wait: file-lock, peer: 0, frames: ['./cache.py:8:update']}
