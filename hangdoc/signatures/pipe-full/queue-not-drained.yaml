format: 1
id: queue-not-drained
family: pipe-full
priority: 91
fault: true
summary: A process cannot exit until what it put on a multiprocessing.Queue has been read, and nothing reads it.
remedy: >-
  Empty the queue before joining the process that fills it, or call cancel_join_thread() on a queue that nobody will
  read.
links:
  - https://github.com/python/cpython/issues/91594
  - https://docs.python.org/3/library/multiprocessing.html#programming-guidelines
threads:
  - {name: exit, awaited: true, frames: '/multiprocessing/queues\.py:(_finalize_join|join_thread)$'}
  - {name: feeder, wait: [write], frames: '/multiprocessing/queues\.py:_feed$'}
blame: [exit]
example:
  threads:
    - {wait: child, peer: 1, frames: ['multiprocessing/process.py:join', './train.py:11:main']}
    - {process: 1, wait: join, holder: 2, frames: ['threading.py:join', 'multiprocessing/queues.py:_finalize_join']}
    - {process: 1, wait: write, channel: pipe, peer: 0, frames: ['multiprocessing/connection.py:_send', 'multiprocessing/queues.py:_feed']}
