# The threads of NVIDIA's driver, by the names that it gives them.
format: 1
library: CUDA
bystanders:
  - id: cuda-driver
    idle: waits for the device's events
    wakes: anything
    name: '^(cuda-EvtHandlr|cuda[0-9a-f]{8,})'
    example: {name: cuda-EvtHandlr, wait: poll, timed: true}
    counter_example: {name: cuda_loader, wait: poll, timed: true}
