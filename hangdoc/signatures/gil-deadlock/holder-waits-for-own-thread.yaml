format: 1
id: holder-waits-for-own-thread
family: gil-deadlock
priority: 86
fault: true
certainty: suspected
summary: >-
  {holder} holds the GIL while it waits on a pipe or a socket whose other end may be in the same process. {needer} cannot
  serve that end without the GIL.
remedy: Serve the other end from another process, or release the GIL around the wait.
library_remedy: Serve the other end from another process, and not from a thread. A newer {library} may release the GIL there.
threads:
  - {name: holder, awaited: true, wait: [read, write, poll], to_itself: true}
  - {name: needer, wait: [gil], held_by: holder}
blame: [holder, needer]
example:
  threads:
    - {wait: write, channel: fifo, frames: ['libcodec.so!flush', './job.py:9:record']}
    - {wait: gil, holder: 0, frames: ['./job.py:4:upload']}
