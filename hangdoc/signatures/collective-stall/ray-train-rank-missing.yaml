format: 1
id: ray-train-rank-missing
family: collective-stall
priority: 66
summary: >-
  {waiter} waits for all the ranks of Ray Train, and one has left the training function without making that call.
remedy: >-
  Make every rank call barrier(), broadcast_from_rank_zero() and ray.train.report() equally often and in the same order,
  even if it has no data left or no checkpoint to give. RAY_TRAIN_COLLECTIVE_TIMEOUT_S turns the wait into an error.
threads:
  - name: waiter
    role: task-awaits-tasks
    frames: '/ray/train/[^:\n]*/(collective_impl\.py:\w+|context\.py:_sync_checkpoint_dir_name_across_ranks)$'
none:
  - frames: '/ray/train/[^:\n]*/thread_runner\.py:_run_target$'
    not_frames: '/ray/train/[^:\n]*/(collective_impl\.py:\w+|context\.py:_sync_checkpoint_dir_name_across_ranks)$'
same_process: false
blame: [waiter]
example:
  threads:
    - timed: true
      frames:
        - ray/_private/worker.py:get_objects
        - ray/train/v2/_internal/execution/collective_impl.py:barrier
        - ./train.py:17:train
        - ray/train/v2/_internal/execution/worker_group/thread_runner.py:_run_target
