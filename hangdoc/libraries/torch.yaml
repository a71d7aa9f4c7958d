# PyTorch, with Gloo.
library: torch
packages: [torch]
distributions: torch
variables: '(PYTORCH|GLOO)_\w+|TORCH_(NCCL|DISTRIBUTED|CUDA)\w*|(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)'
tracker:
  repository: pytorch/pytorch
  priority: 30
  frames: '/torch/|^lib(torch|c10)|!(\w+ )?(c10d?|torch|at|gloo)::'
  logged_as: pytorch
ways_round:
  fork-unsafe: torch.set_num_threads(1), as a worker's first call, keeps it from using OpenMP's pool.
reach: {reporters_of_failure: [torch.utils.data._utils.signal_handling.handler]}

roles:
  framework: [{frames: '/torch/[^:\n]*\.py:|^libtorch[^!\n]*!'}]
  runtime:
    - name: '^(gloo_tcp_loop|pt_gloo_runloop|pt_tcpstore)'
    - at: '!(gloo::transport::tcp::Loop::run|c10d::ProcessGroupGloo::runLoop|c10d::detail::TCPStoreMasterDaemon::run)'
    - frames: '!c10d::detail::LibUVStoreDaemon::run'
  futile-timeout:
    - at: '/torch/utils/data/dataloader\.py:_try_get_data$|!gloo::transport::tcp::UnboundBuffer::wait(Recv|Send)'
  deadline:
    - at: '/torch/utils/data/dataloader\.py:_try_get_data$|!gloo::transport::tcp::UnboundBuffer::wait(Recv|Send)'
  collective:
    - frames: '/distributed_c10d\.py:(all_?reduce|all_gather|all_to_all|broadcast|reduce|gather|scatter|barrier|monitored_barrier|send|recv|_all_gather)\w*$'
    - frames: '!gloo::(\(anonymous namespace\)::)?(allreduce|allgather|alltoall|broadcast|barrier|reduce|gather|scatter|ring|bcube)'
    - frames: '!c10d::(Work::wait|ProcessGroupGloo::(Recv|Send)Work::wait|ProcessGroupNCCL::WorkNCCL::(wait|synchronize)|Reducer::finalize_backward)'
  rendezvous:
    - frames: '/distributed_c10d\.py:(init_process_group|new_group|_store_based_barrier)$|/torch/distributed/rendezvous\.py:'
    - frames: '!c10d::(TCPStore::(TCPStore|waitForWorkers)|FileStore::wait)|connectFullMesh'
  launcher:
    - frames: '/torch/distributed/elastic/agent/server/api\.py:_invoke_run$|/torch/multiprocessing/spawn\.py:join$'

bystanders:
  - id: torch-pool
    idle: waits for work
    wakes: anything
    at: '!(c10::ThreadPool::main_loop|torch::autograd::ReadyQueue::pop|tbb::.*private_worker::run)'
    example: {frames: ['libc.so.6!syscall', 'libtorch_cpu.so!c10::ThreadPool::main_loop(unsigned long)']}
    counter_example:
      frames:
        - 'libtorch_cpu.so!at::native::add_kernel()'
        - 'libtorch_cpu.so!c10::ThreadPool::main_loop(unsigned long)'
      wait: running

  - id: pin-memory
    idle: waits for a batch to pin
    wakes: anything
    at: '/torch/utils/data/_utils/pin_memory\.py:(_pin_memory_loop|do_one_step)$'
    example:
      frames: [multiprocessing/queues.py:get, torch/utils/data/_utils/pin_memory.py:do_one_step]
      wait: poll
      timed: true
    counter_example:
      frames: [torch/utils/data/_utils/pin_memory.py:pin_memory, torch/utils/data/_utils/pin_memory.py:do_one_step]
      wait: running

  - id: loader-worker
    idle: waits for a batch to load
    wakes: anything
    at: '/torch/utils/data/_utils/worker\.py:_worker_loop$'
    calls: '/queues\.py:get\b'
    example:
      frames: [multiprocessing/queues.py:get, torch/utils/data/_utils/worker.py:_worker_loop]
      wait: poll
      timed: true
    counter_example: {frames: [torch/utils/data/_utils/worker.py:_worker_loop], wait: sleep}

  - id: compiler-watchdog
    idle: checks that its parent lives
    wakes: anything
    at: '/torch/_inductor/.*:run$'
    wait: [sleep]
    example: {frames: [torch/_inductor/compile_worker/utils.py:run], wait: sleep}
    counter_example: {frames: [torch/_inductor/compile_worker/utils.py:run], wait: running}

  # All that it can do to the job is to abort it.
  - id: nccl-heartbeat-monitor
    idle: asks the store whether a rank has timed out
    wakes: nothing
    name: '^pt_nccl_heartbt$'
    example: {name: pt_nccl_heartbt, timed: true}
    counter_example: {name: pt_nccl_loader, timed: true}

  - id: nccl-watchdog
    idle: checks the collectives that are under way
    wakes: native waits
    name: '^pt_nccl_watchdg$'
    wait: [futex]
    example: {name: pt_nccl_watchdg, timed: true}
    counter_example: {name: pt_nccl_watchdg, wait: running}
