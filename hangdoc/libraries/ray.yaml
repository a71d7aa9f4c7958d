# Ray: its daemons, and its threads in drivers and workers.
library: ray
packages: [ray]
distributions: ray
tracker: {repository: ray-project/ray, priority: 20, frames: '/ray/|!ray::'}

roles:
  # An actor's thread between two calls, which a controller's polling keeps waking.
  messenger: [{at: '^_raylet\.so!boost::asio::detail::scheduler::do_run_one', wait: [futex]}]

pool:
  name: Ray
  priority: 30
  packages: [ray]
  waits:
    - {at: '/ray/_private/worker\.py:(get_objects|wait)$'}
  timeouts:
    ray/_private/worker.py:get_objects: timeout
  work: {frames: '/ray/_private/(worker\.py:main_loop|function_manager\.py:actor_method_executor)$|/ray/train/[^:\n]*/thread_runner\.py:_run_target$|/ray/air/_internal/util\.py:run$'}
  examples:
    waits: [ray/_private/worker.py:get_objects, ray/_private/worker.py:get, ./job.py:main]
    works: [./job.py:fit, ray/_private/worker.py:main_loop, ray/_private/workers/default_worker.py:<module>]
    neither: [ray/_private/worker.py:main_loop, ray/_private/workers/default_worker.py:<module>]

bystanders:
  - id: ray-daemon
    idle: looks after the cluster
    wakes: its clients
    program: '^(raylet|gcs_server)$'
    example: {program: raylet, wait: poll}
    counter_example: {program: raytracer, wait: poll}

  - id: ray-agent
    idle: looks after the cluster
    wakes: its clients
    frames: '/ray/(dashboard/(dashboard|agent|subprocesses/module)|autoscaler/[^:\n]*/monitor|_private/(log_monitor|runtime_env/agent/main))\.py:'
    example: {frames: [ray/dashboard/agent.py:<module>], wait: poll}
    counter_example: {frames: [ray/_private/workers/default_worker.py:<module>]}

  - id: ray-worker
    idle: waits for a task
    wakes: its clients
    at: '/ray/_private/worker\.py:main_loop$'
    wait: [futex, poll, gil, running]
    example: {frames: [ray/_private/worker.py:main_loop], wait: poll}
    counter_example: {frames: [ray/data/_internal/planner.py:read, ray/_private/worker.py:main_loop]}

  - id: ray-listener
    idle: listens to the cluster
    wakes: its clients
    frames: '/ray/_private/(worker\.py:(print_logs|listen_error_messages)|gc_collect_manager\.py:run)$|/ray/train/[^:\n]*/thread_runner\.py:_monitor_target$'
    example: {frames: [ray/_private/worker.py:print_logs]}
    counter_example: {frames: [ray/_private/worker.py:get_objects]}

  - id: ray-connection
    idle: carries messages
    wakes: its clients
    name: '^(gcs_client_io_s|(client|server)\.poll\d*|global\.accessor|worker\.(io|user_obj)|task_event_buff)$'
    example: {name: worker.io, wait: poll}
    counter_example: {name: worker_3, wait: poll}
