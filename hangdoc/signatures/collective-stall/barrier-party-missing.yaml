format: 1
id: barrier-party-missing
family: collective-stall
priority: 46
symptom: true
summary: >-
  {waiter} waits at a barrier that not every party has reached.
remedy: Make every thread or process reach it equally often, and call abort() on it when one fails, or give it a timeout.
threads:
  - {name: waiter, awaited: true, calls: '(^|/)threading\.py:wait > _wait\b'}
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'threading.py:_wait', 'threading.py:wait', './train.py:14:main']}
