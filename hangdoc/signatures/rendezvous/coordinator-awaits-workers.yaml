format: 1
id: coordinator-awaits-workers
family: rendezvous
priority: 52
certainty: suspected
summary: '{waiter} waits for functions that a ClusterCoordinator has scheduled, and no worker has finished them.'
remedy: >-
  Check that the workers and parameter servers are alive; the coordinator waits for a lost worker to come back. If they
  are, look at what the function waits for there, such as its dataset.
threads:
  - {name: waiter, awaited: true, at: '/distribute/coordinator/(cluster_coordinator|values)\.py:(wait|_wait_and_maybe_error|_get_values|_get_error)$'}
blame: [waiter]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', 'tensorflow/python/distribute/coordinator/cluster_coordinator.py:wait', './train.py:14:main']}
