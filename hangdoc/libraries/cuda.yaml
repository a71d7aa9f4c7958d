# NVIDIA's driver. Its threads run a job's callbacks, but only when a device has done something.
library: CUDA
distributions: 'nvidia_(cuda_runtime|cudnn)(_cu\d+)?'
variables: '(CUDA|NVIDIA)_VISIBLE_DEVICES|CUDA_(LAUNCH_BLOCKING|MODULE_LOADING|DEVICE_ORDER)'

roles:
  device-events:
    - name: '^(cuda-EvtHandlr|cuda[0-9a-f]{8,})'
    - frames: '^libcuda\.so[^!\n]*!'
  device-call: [{at: '^libcuda\.so[^!\n]*!'}]

bystanders:
  - id: cuda-driver
    idle: waits for the device's events
    wakes: anything
    name: '^(cuda-EvtHandlr|cuda[0-9a-f]{8,})'
    example: {name: cuda-EvtHandlr, wait: poll, timed: true}
    counter_example: {name: cuda_loader, wait: poll, timed: true}

  # One of them keeps the program's name.
  - id: cuda-driver-unnamed
    idle: waits for the device's events
    wakes: anything
    started_in: '^libcuda\.so[^!\n]*!'
    at: '^libcuda\.so[^!\n]*!'
    wait: [futex, poll]
    example: {frames: ['libc.so.6!pthread_cond_timedwait', 'libcuda.so.1!??', 'libc.so.6!start_thread'], timed: true}
    counter_example: {frames: ['libc.so.6!sem_wait', 'libcuda.so.1!??', 'libloader.so!copy', 'libc.so.6!start_thread']}
