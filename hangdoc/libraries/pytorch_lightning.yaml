# Lightning's progress bar, under the package's older name.
library: pytorch_lightning
packages: [pytorch_lightning]
distributions: pytorch_lightning
bystanders:
  - id: pytorch-lightning-progress
    idle: redraws the progress bar
    wakes: native waits
    frames: '/progress/rich_progress\.py:run$'
    example: {frames: [pytorch_lightning/progress/rich_progress.py:run], wait: sleep}
    counter_example: {frames: [pytorch_lightning/progress/rich_progress.py:on_train_batch_end], wait: lock}
