# The allocator that Arrow and Polars ship.
library: jemalloc
bystanders:
  - id: jemalloc-purger
    idle: gives memory back
    wakes: native waits
    name: '^jemalloc_bg_thd'
    example: {name: jemalloc_bg_thd, timed: true}
    counter_example: {name: python, timed: true}

  - id: jemalloc-purger-unnamed
    idle: gives memory back
    wakes: native waits
    at: '!(background_work_sleep_once|background_thread_entry)|jemalloc_bg_thd'
    example: {frames: ['libc.so.6!syscall', 'libarrow.so!background_thread_entry'], timed: true}
    counter_example: {frames: ['libarrow.so!arrow::internal::WorkerLoop()']}
