"""The main thread waits for a torch future. A timer completes another, which is tied to it only inside C++."""

import threading

import stage
import torch


def gather_gradients():
    local, remote = torch.futures.Future(), torch.futures.Future()
    local.set_result(torch.ones(1))
    threading.Timer(stage.QUIET_SECONDS, remote.set_result, (torch.ones(1),)).start()
    return torch.futures.collect_all([local, remote])


gathered = gather_gradients()
stage.quiet()
assert sum(part.value() for part in gathered.wait()).item() == 2
