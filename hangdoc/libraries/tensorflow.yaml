# TensorFlow, with XLA and Eigen. Their pools can run any Python function.
library: tensorflow
packages: [tensorflow, tensorflow_core]
distributions: 'tensorflow(_(cpu|gpu|rocm|aarch64|io|text|addons|datasets))?|tf_nightly(_cpu|_gpu)?'
variables: 'TF_(?!(VAR|CLI|TOKEN|CLOUD)_)\w+|XLA_\w+'  # Terraform's begin with TF_ too.
tracker:
  repository: tensorflow/tensorflow
  priority: 40
  frames: '/tensorflow(_core)?/|^(libtensorflow|_pywrap_t)|!(\w+ )?(tensorflow|tsl)::'
  logged_as: tensorflow

roles:
  framework: [{frames: '/tensorflow(_core)?/[^:\n]*\.py:|^(libtensorflow|_pywrap_tensorflow)[^!\n]*!'}]
  runtime:
    - at: 'EagerServiceImpl|CoordinationService\w*::(CheckStaleness|StartCheckStaleness|StartSendingHeartbeats)|GrpcServer::Start'
    - at: 'CoordinationServiceAgent\w*::Connect\(\)::\{lambda'  # Its heartbeat, in TensorFlow 2.9.
    - frames: '::Grpc(Worker|EagerServiceImpl|CoordinationServiceImpl|Master)\w*::HandleRPCsLoop'
  by-design:
    - at: '/training/server_lib\.py:join$|/data/experimental/service/server_lib\.py:join$'
    - frames: '::AllocatorRetry::AllocateRaw\b'  # Ten seconds, after which it fails.
  collective:
    - frames: '::(RingReducer|RingGatherer|RingAlg|HierarchicalTreeBroadcaster|NcclReducer|NcclGatherer)::'
    - frames: '/(gen_)?collective_ops\.py:'
  rendezvous:
    - frames: 'CoordinationServiceAgent\w*::(Connect|WaitForAllTasks)(?![^\n]*lambda)'
    - frames: '/collective_all_reduce_strategy\.py:_initialize_multi_worker$|/eager/remote\.py:connect_to_cluster$'
  device-events: [{frames: '::EventMgr::PollLoop\('}]

plumbing:
  - '!(nsync|Eigen::EventCount)'
  - '!(tsl|tensorflow)::(condition_variable|ConditionVariable|mutex|internal::wait_until|[^\n]*PosixEnv::SleepForMicroseconds)'

bystanders:
  - id: eigen-pool
    idle: waits for work
    wakes: anything
    at: '!Eigen::\w*ThreadPool\w*<.*>::(WaitForWork|WorkerLoop)\('
    example:
      frames: ['libc.so.6!syscall', 'libtensorflow_framework.so.2!Eigen::ThreadPoolTempl<Env>::WorkerLoop(int)']
    counter_example:
      frames:
        - 'libtensorflow_framework.so.2!tensorflow::MatMulOp::Compute()'
        - 'libtensorflow_framework.so.2!Eigen::ThreadPoolTempl<Env>::WorkerLoop(int)'
      wait: running

  - id: tensorflow-worker
    idle: waits for work
    wakes: anything
    at: '::(UnboundedWorkQueue::PooledThreadFunc|BackgroundWorker::WorkerLoop|HostStream::WorkLoop|WorkerThread::WorkLoop)\('
    example: {frames: ['libc.so.6!syscall', 'libtensorflow_framework.so.2!tsl::UnboundedWorkQueue::PooledThreadFunc()']}
    counter_example:
      frames:
        - 'libtensorflow_framework.so.2!tensorflow::data::IteratorBase::GetNext()'
        - 'libtensorflow_framework.so.2!tsl::UnboundedWorkQueue::PooledThreadFunc()'
      wait: running

  - id: eager-executor
    idle: waits for an operation
    wakes: anything
    at: '::EagerExecutor::Run\(\)'
    wait: [futex]
    example: {frames: ['libc.so.6!syscall', 'libtensorflow_framework.so.2!tensorflow::EagerExecutor::Run()']}
    counter_example: {frames: ['libtensorflow_framework.so.2!tensorflow::EagerExecutor::Run()'], wait: running}

  - id: tensorflow-monitor
    idle: tunes or watches the runtime
    wakes: anything
    at: 'StartMemoryLoggerThread|::Model::OptimizeLoop\(|ModelDatasetOp.*::(Optimize|Model)Thread|::SlowOperationAlarm::AlarmLoop|SigtermNotifier::StartListenerThread'
    example:
      frames: ['libc.so.6!syscall', 'libtensorflow_framework.so.2!tensorflow::data::model::Model::OptimizeLoop(long)']
    counter_example:
      frames:
        - 'libtensorflow_framework.so.2!tensorflow::data::model::Model::Optimize(long)'
        - 'libtensorflow_framework.so.2!tensorflow::data::model::Model::OptimizeLoop(long)'
      wait: running

  - id: tensorflow-event-writer
    idle: waits for an event to write
    wakes: its library
    at: '/summary/writer/event_file_writer\.py:(run|get)$'
    wait: [lock]
    example: {frames: [threading.py:wait, tensorflow/python/summary/writer/event_file_writer.py:get], wait: lock}
    counter_example: {frames: [tensorflow/python/summary/writer/event_file_writer.py:get], wait: running}

  # While an event is pending it asks the driver every 10 µs. What it then calls is no longer this state.
  - id: device-event-poller
    idle: polls the device's events
    wakes: anything
    frames: '::EventMgr::PollLoop\('
    at: '::EventMgr::Poll(Loop|Events)\(|^libcuda(rt)?\.so[^!\n]*!'
    example: {frames: ['libc.so.6!nanosleep', 'libtensorflow_framework.so.2!tensorflow::EventMgr::PollLoop()'], wait: sleep}
    counter_example:
      frames:
        - 'libtensorflow_framework.so.2!tensorflow::ExecutorState::Process()'
        - 'libtensorflow_framework.so.2!tensorflow::EventMgr::PollLoop()'
      wait: running
