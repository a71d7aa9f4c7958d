# Weights & Biases. Captured offline with 0.32; the status checker runs only online, and is from that version's source.
library: wandb
packages: [wandb]
reach: {output_taps: [wandb.sdk.lib.console_capture]}
bystanders:
  - id: wandb-loop
    idle: waits for messages to or from its service
    wakes: its library
    frames: '/wandb/sdk/lib/asyncio_manager\.py:_main$'
    wait: [poll]
    example:
      frames:
        - selectors.py:select
        - asyncio/base_events.py:_run_once
        - wandb/sdk/lib/asyncio_compat.py:run
        - wandb/sdk/lib/asyncio_manager.py:_main
      wait: poll
    counter_example:
      frames:
        - selectors.py:select
        - asyncio/base_events.py:_run_once
        - ./job.py:serve
        - wandb/sdk/lib/asyncio_manager.py:_main
      wait: poll

  - id: wandb-finalizer
    idle: waits for an object to release
    wakes: its library
    at: '/wandb/sdk/lib/service/service_finalizer\.py:_publish_queue$'
    wait: [lock]
    example: {frames: [wandb/sdk/lib/service/service_finalizer.py:_publish_queue], wait: lock}
    counter_example: {frames: [wandb/sdk/lib/service/service_finalizer.py:_publish_queue], wait: running}

  - id: wandb-status
    idle: waits to ask its service for news
    wakes: its library
    frames: '/wandb/sdk/wandb_run\.py:_loop_check_status$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, wandb/sdk/wandb_run.py:_loop_check_status]
      wait: lock
      timed: true
    counter_example:
      frames: [threading.py:wait, threading.py:wait, wandb/sdk/wandb_run.py:finish]
      wait: lock
      timed: true

  - id: wandb-service
    idle: records the run
    wakes: its library
    program: '^wandb-(core|symon)$'
    example: {program: wandb-core}
    counter_example: {program: wandb}
