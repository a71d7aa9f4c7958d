# Captured with MLflow 3.18; its queues of artifacts and traces, and its telemetry, are from that version's source.
library: mlflow
packages: [mlflow]
bystanders:
  - id: mlflow-system-metrics
    idle: waits to sample the machine
    wakes: its library
    at: '/mlflow/system_metrics/system_metrics_monitor\.py:monitor$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, mlflow/system_metrics/system_metrics_monitor.py:monitor]
      wait: lock
      timed: true
    counter_example: {frames: [mlflow/system_metrics/system_metrics_monitor.py:monitor], wait: running}

  - id: mlflow-queue
    idle: waits for something to log
    wakes: its library
    at: '/mlflow/(utils/async_logging/\w+\.py:_log_(run_data|artifact)|tracing/export/async_export_queue\.py:_dispatch_task)$'
    wait: [lock]
    example:
      frames: [threading.py:wait, queue.py:get, mlflow/utils/async_logging/async_logging_queue.py:_log_run_data]
      wait: lock
      timed: true
    counter_example:
      frames:
        - threading.py:wait
        - threading.py:wait
        - mlflow/utils/async_logging/async_logging_queue.py:_wait_for_batch
      wait: lock

  - id: mlflow-telemetry
    idle: waits for a record
    wakes: its library
    at: '/mlflow/telemetry/client\.py:_consumer$'
    wait: [lock, sleep]
    example: {frames: [threading.py:wait, queue.py:get, mlflow/telemetry/client.py:_consumer], wait: lock, timed: true}
    counter_example: {frames: [mlflow/telemetry/client.py:_consumer], wait: running}
