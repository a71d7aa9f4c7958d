# Lightning's progress bar, and its launcher, which ends every rank once one has failed.
library: lightning
packages: [lightning]
distributions: lightning
bystanders:
  - id: lightning-observer
    idle: checks that the other ranks live
    wakes: anything
    at: '/launchers/subprocess_script\.py:run$'
    wait: [sleep]
    example: {frames: [lightning/launchers/subprocess_script.py:run], wait: sleep}
    counter_example: {frames: [lightning/launchers/subprocess_script.py:launch], wait: sleep}

  - id: lightning-progress
    idle: redraws the progress bar
    wakes: native waits
    frames: '/progress/rich_progress\.py:run$'
    example: {frames: [lightning/progress/rich_progress.py:run], wait: sleep}
    counter_example: {frames: [lightning/progress/rich_progress.py:on_train_batch_end], wait: lock}
