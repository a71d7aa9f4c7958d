# What the ranks' records and logs can show, the surest sign of a cause first.
# In a summary, {ranks} stands for the ranks at fault and {detail} for what else is known.

xid:
  family: gpu-stall
  summary: "The GPU's driver has logged {detail}."
  remedy: >-
    The fault is the card's or the driver's. Run `nvidia-bug-report.sh`, then reset the card or restart the machine, and
    take the machine out of service if it comes back.
  links: ['https://docs.nvidia.com/deploy/xid-errors/']

rank-died:
  family: dead-worker
  summary: '{ranks} died, and the others wait for it: {detail}.'
  remedy: &died >-
    Read the end of that rank's own log and of its machine's kernel log; SIGKILL usually means that memory ran out. Start
    the job with a launcher that ends all ranks when one dies, such as torchrun.

rank-went-silent:
  family: dead-worker
  summary: '{ranks} stopped sending heartbeats, and has died or is frozen.'
  unnamed: A rank stopped sending heartbeats, and has died or is frozen.
  remedy: *died

collective-mismatch:
  family: collective-stall
  summary: 'The ranks have made different calls: {detail}.'
  remedy: &same >-
    Make every rank call the same collectives in the same order, on tensors of the same size. Look for a branch on the
    rank or on the data. TORCH_DISTRIBUTED_DEBUG=DETAIL makes PyTorch raise at the first call that differs.

sizes-differ:
  family: collective-stall
  summary: The ranks have passed tensors of different sizes to one collective, or are in different collectives.
  remedy: *same

rank-never-called:
  family: collective-stall
  summary: '{ranks} never called the collective in which the others wait: {detail}.'
  remedy: &absent >-
    Look at what that rank does instead; those that wait, and time out first, are its victims. Make every rank run the
    same collectives with the same number of steps, and do not swallow an error, save or evaluate on one rank alone.

transfer-unmatched:
  family: collective-stall
  summary: '{ranks} did not make the send or receive for which another rank waits: {detail}.'
  remedy: >-
    Give every send a receive on its peer, in the same order. Two ranks that both receive first, or both send first, wait
    for each other: let one begin with the other call, or pass both to batch_isend_irecv.

ranks-absent:
  family: collective-stall
  summary: '{ranks} never arrived at a collective in which the others wait.'
  unnamed: Some ranks never arrived at a collective in which the others wait.
  remedy: *absent

peer-absent:
  family: rendezvous
  summary: '{ranks} never connected, and the others timed out at start-up.'
  unnamed: &start Start-up timed out while it waited for peers that never connected.
  remedy: &connect >-
    Check that every rank was started, is alive and is not still busy with other work, and that all agree on the world
    size, the address and the port.

rank-silent:
  family: collective-stall
  certainty: suspected
  summary: '{ranks} said nothing, and may be dead, frozen or elsewhere: {detail}.'
  remedy: *absent

gil-not-acquired:
  family: gil-deadlock
  certainty: suspected
  summary: "PyTorch's monitor could not take the GIL in {ranks}, so a thread holds it while it is blocked."
  unnamed: PyTorch's monitor could not take the GIL, so a thread holds it while it is blocked.
  remedy: &stacks Run the job under `hangdoc run`, which shows the call that each thread is in.

watchdog-stuck:
  family: gpu-stall
  certainty: suspected
  summary: "PyTorch's watchdog is itself stuck in {ranks}, in a CUDA call or on the GIL."
  unnamed: PyTorch's watchdog is itself stuck, in a CUDA call or on the GIL.
  remedy: *stacks

all-in-collective:
  family: collective-stall
  certainty: suspected
  summary: 'Every rank has made the same call, so a GPU or the network is at fault: {detail}.'
  remedy: >-
    Look for Xid errors in each machine's kernel log, and run with NCCL_DEBUG=INFO. To find the link, try
    NCCL_P2P_DISABLE=1, then NCCL_IB_DISABLE=1, and name the interface in NCCL_SOCKET_IFNAME.

threads-never-met:
  family: collective-stall
  certainty: suspected
  summary: XLA's threads, one for each device of a process, did not all reach a collective.
  remedy: >-
    Look for an earlier error on one device, such as a lack of memory, and for programs that are started from several
    threads at once. With several processes, make each run the same programs in the same order.

collective-timed-out:
  family: collective-stall
  certainty: suspected
  summary: 'A collective timed out, and the log does not show which rank is at fault: {detail}.'
  unnamed: A collective timed out, and the log does not show which rank is at fault.
  remedy: &victim >-
    A rank that times out is usually a victim. Give hangdoc the logs of all ranks, or run the job under `hangdoc run`,
    which names the rank that differs and its line.

start-timed-out:
  family: rendezvous
  summary: *start
  remedy: *connect

store-timed-out:
  family: rendezvous
  certainty: suspected
  summary: A wait timed out in PyTorch's store, where ranks meet to form a group, so a peer never came.
  remedy: *connect

gpu-timed-out:
  family: gpu-stall
  certainty: suspected
  guessed: true
  summary: The log's words tell of a GPU that stopped answering.
  remedy: >-
    Read the kernel's log of that machine for its driver's errors. Try another card, and another version of the driver.
    A card that also drives a display allows each kernel only a few seconds.

loader-timed-out:
  family: loader-stall
  certainty: suspected
  guessed: true
  summary: The log's words tell of a data loader whose workers gave no batch in time.
  remedy: >-
    Load in the main process, with num_workers=0, to see whether an item is only slow. If not, start the workers with
    spawn, and run the job under `hangdoc run`, which shows the call that each worker is in.

peer-timed-out:
  family: rendezvous
  certainty: suspected
  guessed: true
  summary: The log's words tell of a wait for peers that timed out at start-up.
  remedy: *connect

collective-seems-timed-out:
  family: collective-stall
  certainty: suspected
  guessed: true
  summary: The log's words tell of a wait between ranks that timed out. They do not show which rank is at fault.
  remedy: *victim

worker-fell-silent:
  family: dead-worker
  certainty: suspected
  guessed: true
  summary: The log's words tell of a worker or a machine whose heartbeats stopped.
  remedy: *died

worker-timed-out:
  family: collective-stall
  certainty: suspected
  guessed: true
  summary: The log's words tell of a worker that did not answer in time. It may be dead, stuck or only slow.
  remedy: Read the end of each worker's own log. Then run the job under `hangdoc run`, which shows the call that each is in.

peers-awaited:
  family: rendezvous
  certainty: suspected
  guessed: true
  summary: The log ends in a wait for peers. A healthy start looks the same, but only until the last of them arrives.
  remedy: *connect
