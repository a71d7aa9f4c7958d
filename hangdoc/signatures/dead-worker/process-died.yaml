format: 1
id: process-died
family: dead-worker
priority: 70
fault: true
summary: >-
  {event}, and {waiter} still waits for what it would have sent.
remedy: >-
  Find why it died; SIGKILL usually means that memory ran out. Wait with a timeout and check exitcode, and close the
  worker's end of a pipe in the parent so that its death raises EOFError.
threads:
  - {name: waiter, main: true, awaited: true}
history: {kind: death}
blame: [waiter]
example:
  history: death
  threads:
    - {wait: read, channel: pipe, peer: 0, frames: ['multiprocessing/connection.py:recv', './train.py:11:main']}
