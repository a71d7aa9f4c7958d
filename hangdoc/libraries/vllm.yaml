library: vllm
packages: [vllm]
roles:
  awaits-message: [{frames: '/vllm/distributed/device_communicators/shm_broadcast\.py:acquire_read$'}]
