# joblib, and loky, the pool of processes behind it.
library: joblib
packages: [joblib]

roles:
  worker: [{frames: '/popen_loky_posix\.py:<module>$'}]

pool:
  name: joblib
  priority: 10
  packages: [joblib]
  waits:
    - {at: '/joblib/parallel\.py:_retrieve$'}
  timeouts:
    joblib/parallel.py:_retrieve: self.timeout
  work: {frames: '/joblib/(_utils|_parallel_backends|externals/loky/process_executor)\.py:__call__$'}
  examples:
    waits: [joblib/parallel.py:_retrieve, joblib/parallel.py:__call__, ./job.py:main]
    works: [./job.py:fit, joblib/parallel.py:__call__, joblib/externals/loky/process_executor.py:__call__]
    neither: [./job.py:fit, joblib/parallel.py:_get_sequential_output, joblib/parallel.py:__call__, ./job.py:main]

bystanders:
  - id: loky-worker
    idle: waits for a task
    wakes: anything
    at: '/loky/process_executor\.py:_process_worker$'
    calls: '/queues\.py:get\b'
    example: {frames: [multiprocessing/queues.py:get, joblib/externals/loky/process_executor.py:_process_worker], wait: poll}
    counter_example: {frames: [joblib/externals/loky/process_executor.py:_process_worker], wait: sleep}

  - id: loky-manager
    idle: waits for its workers
    wakes: anything
    at: '/loky/process_executor\.py:wait_result_broken_or_wakeup$'
    example: {frames: [joblib/externals/loky/process_executor.py:wait_result_broken_or_wakeup], wait: poll}
    counter_example: {frames: [./job.py:inputs, joblib/externals/loky/process_executor.py:run], wait: sleep}

  - id: loky-feeder
    idle: has nothing to send
    wakes: anything
    at: '/loky/backend/queues\.py:_feed$'
    wait: [lock]
    example: {frames: [threading.py:wait, joblib/externals/loky/backend/queues.py:_feed], wait: lock}
    counter_example: {frames: [joblib/externals/loky/backend/queues.py:_feed], wait: write}

  - id: loky-resource-tracker
    idle: waits for its parent's requests
    wakes: anything
    at: '/loky/backend/resource_tracker\.py:main$'
    example: {frames: [joblib/externals/loky/backend/resource_tracker.py:main], wait: read}
    counter_example: {frames: [joblib/externals/loky/backend/popen_loky_posix.py:<module>], wait: read}
