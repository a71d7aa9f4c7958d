# The messages that tell of a hang. docs/gpus.md says how they are joined.
#
#   trigger    One of the words in `triggers`, which every such line has. Only those lines are matched.
#   match      Searched in the line. Its named groups are fields of HangLine, and `named` is a list of ranks.
#   then       Searched in the lines that follow, for more of `named`.
#   withdraws  The message that it takes back.
#   finding    An entry of diagnose/collectives/advice.yaml. The sequence numbers of `joined` ones decide theirs.
#   examples   Invented lines in each spelling, which the tests read.

triggers: [imed out, imeout, stuck, ' work: ', ' ranks', Barrier, Xid, preamble, heartbeat, GIL, Coordination]

messages:
  - id: nccl-timeout
    trigger: imeout
    match: >-
      (?:collective operation timeout|NCCL (?:operation )?timeout[^:]*): Work[A-Z]CCL\((?:SeqNum=(?P<number>\d{1,18}),)? ?(?:OpType=(?P<operation>\w+),(?: NumelIn=(?P<elements>\d{1,18}),)?)?
    finding: joined
    examples:
      - '[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600040 milliseconds before timing out.'
      - '[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(OpType=BROADCAST, Timeout(ms)=1800000) ran for 1800321 milliseconds before timing out.'

  - id: nccl-dump-signal
    trigger: imeout
    match: >-
      due to a collective timeout.{0,200}Last enqueued NCCL work: (?P<enqueued>-?\d{1,18}), last completed NCCL work: (?P<completed>-?\d{1,18})
    finding: joined
    examples:
      - '[PG ID 0 PG GUID 0(default_pg) Rank 1] Received a dump signal due to a collective timeout from rank 0. Last enqueued NCCL work: 6, last completed NCCL work: 6.'

  - id: nccl-status
    trigger: ' work: '
    match: >-
      [Ll]ast enqueued (?:NCCL )?work: (?P<enqueued>-?\d{1,18}),(?: last started (?:NCCL )?work: -?\d+,)? last completed (?:NCCL )?work: (?P<completed>-?\d{1,18})
    finding: joined
    examples:
      - '[PG 0 Rank 1] Timeout at NCCL work: 7, last enqueued NCCL work: 9, last completed NCCL work: 6.'
      - '[PG ID 0 PG GUID 0(default_pg) Rank 1]  failure detected by watchdog at work sequence id: 7 PG status: last enqueued work: 7, last completed work: 6'

  - id: watchdog-stuck
    trigger: stuck
    match: 'watchdog got stuck for \d+'
    finding: watchdog-stuck
    examples: ["[PG ID 0 PG GUID 0(default_pg) Rank 1] ProcessGroupNCCL's watchdog got stuck for 480 seconds without making progress."]

  - id: watchdog-silent
    trigger: imed out
    match: 'Heartbeat monitor timed out'
    finding: watchdog-stuck
    examples: ['[PG 2 Rank 1] Heartbeat monitor timed out!']

  - id: gil-not-acquired
    trigger: GIL
    match: 'Could not acquire GIL within \d+'
    finding: gil-not-acquired
    examples: ['[PG 0 Rank 1] Could not acquire GIL within 300 ms on exit, possible GIL induced hang']

  - id: monitored-barrier
    trigger: Barrier
    match: 'Ranks? (?P<named>\d[\d, ]*) failed to pass monitoredBarrier'
    finding: ranks-absent
    examples: ['RuntimeError: [Rank 0]: Ranks 2, 5 failed to pass monitoredBarrier in 45000 ms']

  - id: monitored-barrier-reached
    trigger: Barrier
    match: 'reached monitoredBarrier, but received errors while waiting'
    finding: collective-timed-out
    examples: ['Rank 2 successfully reached monitoredBarrier, but received errors while waiting for send/recv from rank 0.']

  - id: gloo-timeout
    trigger: imed out
    match: 'Timed out waiting \d+ ?ms for (?:recv|send) operation'
    finding: collective-timed-out
    examples: ['RuntimeError: [unbound_buffer.cc:81] Timed out waiting 1800000ms for recv operation to complete']

  - id: gloo-size
    trigger: preamble
    match: 'op\.preamble\.length <= op\.nbytes'
    finding: sizes-differ
    examples: ['what():  [enforce fail at pair.cc:446] op.preamble.length <= op.nbytes. 4096 vs 16']

  - id: store-timeout
    trigger: imed out
    match: 'Timed out (?:initializing process group in store based barrier|after \d+ seconds waiting for clients)|client socket has timed out after \d+ ?m?s while trying to connect'
    finding: start-timed-out
    examples:
      - 'torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 3/4 clients joined.'
      - 'RuntimeError: Timed out initializing process group in store based barrier on rank: 1, for key: store_based_barrier_key:1'
      - 'The client socket has timed out after 900s while trying to connect to (node1, 29500).'

  - id: communicator-timeout
    trigger: imeout
    match: 'retr(?:ie|ei)ving ncclUniqueId from \[(?P<named>\d+)\] via c10d key-value store.*[Tt]imeout'
    finding: peer-absent
    examples: ["RuntimeError: [1] is setting up NCCL communicator and retrieving ncclUniqueId from [0] via c10d key-value store by key '0', but store->get('0') got error: Socket Timeout"]

  - id: store-wait
    trigger: imeout
    match: >-
      (?:RuntimeError|Dist\w{1,20}Error): (?:(?:Wait timeout|Socket Timeout)$|Timeout waiting for key: |wait timeout after \d+ms, keys: )
    finding: store-timed-out
    examples:
      - 'RuntimeError: Wait timeout'
      - 'RuntimeError: Socket Timeout'
      - 'torch.distributed.DistStoreError: Timeout waiting for key: default_pg/0/1 after 1800000 ms'
      - 'torch.distributed.DistStoreError: wait timeout after 600000ms, keys: /default_pg/0//cpu//0/1'

  - id: elastic-rendezvous
    trigger: imeout
    match: 'rendezvous\.api\.RendezvousTimeoutError(?:$|:)'
    finding: start-timed-out
    examples: ['torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError']

  - id: tensorflow-timeout
    trigger: imed out
    match: 'Collective has timed out'
    finding: collective-timed-out
    examples: ['DeadlineExceededError: Collective has timed out waiting for other workers.']

  - id: connect-timeout
    trigger: imed out
    match: 'Barrier timed out.*(?:Connect|[Rr]egister|WaitForAllTasks)'
    then: &tasks '/job:\w+(?:/replica:\d+)?/task:(?P<named>\d+)'
    finding: peer-absent
    examples: ["DEADLINE_EXCEEDED: Barrier timed out. Barrier_id: PjRT_Client_Connect. Timed out task names:\n/job:jax_worker/replica:0/task:5"]

  - id: registration-timeout
    trigger: Coordination
    match: 'while calling /\w+\.CoordinationService/RegisterTask'
    finding: start-timed-out
    examples: ['Additional GRPC error information from remote target leader while calling /tensorflow.CoordinationService/RegisterTask:']

  - id: barrier-timeout
    trigger: imed out
    match: 'Barrier timed out'
    then: *tasks
    finding: ranks-absent
    examples: ["DEADLINE_EXCEEDED: Barrier timed out. Id: save::7. Some timed out task names:\n/job:jax_worker/replica:0/task:5"]

  - id: heartbeats-stopped
    trigger: heartbeat
    match: 'stopped sending heartbeats|/task:(?P<named>\d+) heartbeat timeout'
    then: *tasks
    finding: rank-went-silent
    examples:
      - "UNAVAILABLE: The following tasks are unhealthy (stopped sending heartbeats):\n/job:jax_worker/replica:0/task:5"
      - 'UNAVAILABLE: Task /job:worker/replica:0/task:5 heartbeat timeout.'

  - id: xla-unstuck
    trigger: stuck
    match: 'is unstuck'
    withdraws: xla-stuck
    examples: ['rendezvous.cc:38] Thread is unstuck! Warning above was a false-positive.']

  - id: xla-stuck
    trigger: stuck
    match: 'has been waiting for .*may be stuck'
    finding: threads-never-met
    examples: ['rendezvous.cc:31] This thread has been waiting for `acquire clique` for 10 seconds and may be stuck. Expected 8 threads to join the rendezvous, but not all of them arrived on time.']

  - id: xla-gave-up
    trigger: imeout
    match: 'Termination timeout (?:for .* )?of \d+ seconds exceeded'
    finding: threads-never-met
    examples: ['rendezvous.cc:77] Termination timeout for `all reduce` of 40 seconds exceeded. Exiting to ensure a consistent program state.']

  - id: horovod-stall
    trigger: ' ranks'
    match: 'are waiting for remainder of ranks'
    then: '(?:^|[\s:>])(?P<named>\d+)!?: \[(?![\d,]+\]|\d{4}-)[\w./]'
    finding: ranks-absent
    examples: ["One or more tensors were submitted by subset of ranks and are waiting for remainder of ranks for more than 60 seconds.\nMissing ranks:\n5: [allreduce.head.bias]"]

  - id: horovod-missing
    trigger: ' ranks'
    match: '\[missing ranks: (?P<named>\d[\d, ]*)\]'
    finding: ranks-absent
    examples: ['HorovodAllreduce_head_bias_0 [missing ranks: 2, 5]']

  - id: horovod-ready
    trigger: ' ranks'
    match: '\[ready ranks: \d'
    finding: ranks-absent
    examples: ['HorovodAllreduce_head_bias_0 [ready ranks: 0, 1]']

  - id: xid
    trigger: Xid
    match: 'NVRM: Xid \((?:PCI:)?(?P<group>[\da-fA-F:.]+)[^)]*\): (?P<number>\d{1,4})'
    finding: xid
    examples: ["NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."]
