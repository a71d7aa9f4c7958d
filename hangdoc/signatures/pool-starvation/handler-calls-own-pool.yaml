format: 1
id: handler-calls-own-pool
family: pool-starvation
priority: 48
fault: true
certainty: suspected
summary: >-
  {library} runs {handler} on a thread pool, and that waits for another call of {library}'s. No thread of the pool is
  free to serve it.
remedy: >-
  Call the other function directly, and not through {library}; or give the pool more threads than there can be such waits
  at once.
threads:
  - {name: handler, reenters: true, frames: '/concurrent/futures/thread\.py:run$', wait: [futex, lock, read, poll]}
none:
  - {at: '/concurrent/futures/thread\.py:_worker$'}
blame: [handler]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', './job.py:20:main']}
    - frames: ['rpc/client.py:call', './job.py:9:order', 'rpc/server.py:serve', 'concurrent/futures/thread.py:run']
