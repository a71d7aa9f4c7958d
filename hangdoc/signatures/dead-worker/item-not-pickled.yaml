format: 1
id: item-not-pickled
family: dead-worker
priority: 68
summary: >-
  {event}, and {waiter} still waits for an item. The queue's feeder thread only prints such an error.
remedy: >-
  Make that item picklable, or leave it out; the traceback is in the job's output. Calling pickle.dumps on an item where
  it is made raises the error there.
links:
  - https://github.com/pytorch/pytorch/issues/142884
threads:
  - {name: waiter, awaited: true, calls: '(^|/)(queue|multiprocessing/queues)\.py:(get|join)\b'}
history: {kind: dropped-item}
blame: [event, waiter]
example:
  history: dropped-item
  threads:
    - {wait: read, channel: pipe, peer: 0, frames: ['multiprocessing/queues.py:get', './train.py:11:main']}
