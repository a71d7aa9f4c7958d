library: absl
packages: [absl]
plumbing:
  - '!Absl|!(\w+ )?absl::(lts_\d+::)?(synchronization_internal|base_internal|CondVar|Mutex|Notification|BlockingCounter|Barrier|SleepFor)'
