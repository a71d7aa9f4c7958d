# Captured with OpenTelemetry's SDK 1.46, which MLflow also uses.
library: opentelemetry
bystanders:
  - id: otel-batcher
    idle: waits to export a batch
    wakes: its library
    at: '/opentelemetry/sdk/_shared_internal/__init__\.py:worker$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, opentelemetry/sdk/_shared_internal/__init__.py:worker]
      wait: lock
      timed: true
    counter_example: {frames: [opentelemetry/sdk/_shared_internal/__init__.py:worker], wait: running}

  - id: otel-metrics
    idle: waits to export metrics
    wakes: its library
    at: '/opentelemetry/sdk/metrics/_internal/export/__init__\.py:_ticker$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, opentelemetry/sdk/metrics/_internal/export/__init__.py:_ticker]
      wait: lock
      timed: true
    counter_example: {frames: [opentelemetry/sdk/metrics/_internal/export/__init__.py:_ticker], wait: running}
