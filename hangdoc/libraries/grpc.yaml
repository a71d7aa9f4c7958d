library: grpc
packages: [grpc]
distributions: grpcio
variables: 'GRPC_(ENABLE_FORK_SUPPORT|POLL_STRATEGY)'
tracker: {repository: grpc/grpc, priority: 10, frames: '/grpc/|^cygrpc'}
roles:
  runtime:
    - name: '^(event_engine|grpc_global_tim|grpc_health_che|lifeguard|grpcpp_sync_ser|default-executo|resolver-execut|timer_manager)'
    - frames: '!(pollset_work|cq_next|grpc_completion_queue_next|grpc::CompletionQueue::AsyncNextInternal|grpc_event_engine::)'
  by-design: [{frames: '/grpc/_server\.py:wait_for_termination$'}]
  call: [{frames: '/grpc/_server\.py:_unary_response_in_pool$'}]
  request: [{frames: '/grpc/_server\.py:_stream_response_in_pool$'}]
  stream: [{frames: '/grpc/_server\.py:_stream_response_in_pool$'}]
  awaits-message: [{at: '/grpc/_server\.py:(_serve|_next)$'}]
plumbing: ['!(gpr_cv_wait|gpr_mu_lock|grpc_core::CondVar)']
