format: 1
id: no-producer
family: queue-stall
priority: 40
symptom: true
summary: >-
  {waiter} waits for an item, and nothing puts one on the queue.
remedy: Have the producer send a value that means "stop" in a `finally` block, or pass a timeout to get().
library_remedy: >-
  If this is a pool of {library}'s, every slot is taken: close each connection, response or session with `with`, so that
  errors give it back too, and do not ask for a second while you hold one. Otherwise check that
  its worker was started and is alive.
threads:
  - {name: waiter, awaited: true, background: false, calls: '(^|/)(queue|multiprocessing/queues)\.py:get\b'}
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'queue.py:get', './train.py:14:main']}
