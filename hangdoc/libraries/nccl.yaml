# NCCL. Its threads have no names by default, and its code may be linked into a framework's own binary.
library: NCCL
distributions: 'nvidia_nccl(_cu\d+)?'
variables: 'NCCL_\w+'
tracker: {repository: NVIDIA/nccl, priority: 70, frames: '^libnccl|!p?nccl[A-Z]'}

roles:
  collective: [{frames: '!p?nccl(AllReduce|AllGather|Broadcast|Reduce|Send|Recv|GroupEnd)'}]
  rendezvous: [{frames: '!p?ncclCommInitRank|!bootstrapInit'}]

bystanders:
  - id: nccl-ras
    idle: sends keep-alives
    wakes: nothing
    started_in: '!rasThreadMain\b'
    example: {frames: ['libc.so.6!poll', 'libnccl.so.2!rasThreadMain(void*)'], wait: poll, timed: true}
    counter_example: {frames: ['libnccl.so.2!rasThreadMain(void*)', 'libjob.so!run'], wait: poll}

  - id: nccl-service
    idle: waits for a request from a rank
    wakes: native waits
    started_in: '^libnccl\.so[^!\n]*!|!(ncclProxy(Service|ServiceUDS|Progress)|ncclIbAsyncThreadMain)\b'
    wait: [poll, futex, read]
    example: {frames: ['libc.so.6!poll', 'libnccl.so.2!ncclProxyServiceUDS(void*)'], wait: poll, timed: true}
    counter_example: {frames: ['libnccl.so.2!ncclProxyProgress(void*)'], wait: running}
