format: 1
id: no-consumer
family: queue-stall
priority: 41
symptom: true
summary: >-
  {waiter} waits for room in a full queue, and nothing takes from it.
remedy: Make sure that the consumer runs for as long as the producer, or pass a timeout to put().
library_remedy: >-
  Check that {library}'s consumer was started and is alive, and that what it delivers is being read.
threads:
  - {name: waiter, awaited: true, background: false, calls: '(^|/)(queue|multiprocessing/queues)\.py:put\b'}
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'queue.py:put', './train.py:14:main']}
