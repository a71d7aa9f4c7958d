"""Hangs beside a GPU, and their healthy twins: cases.py FRAMEWORK CASE."""

import queue
import sys
import threading
import time

from devices import FOR_EVER, FRAMEWORKS, ON_CPU, QUIET_SECONDS


def feed(batches, stop):
    while not stop.is_set():
        try:
            batches.put(0, timeout=0.2)
        except queue.Full:
            continue


def hang_exit_after_oom(device):
    threading.Thread(target=feed, args=(queue.Queue(1), threading.Event())).start()
    device.exhaust()


def ok_goes_on_after_oom(device):
    try:
        device.exhaust()
    except Exception:
        ok_short_kernels(device)


def hang_endless_kernel(device):
    for step in range(1000):
        device.kernel(0.05 if step < 200 else FOR_EVER)


def ok_one_long_kernel(device):
    device.kernel(QUIET_SECONDS)


def ok_short_kernels(device):
    end = time.monotonic() + QUIET_SECONDS
    while time.monotonic() < end:
        device.kernel(0.02)


def reduce_gradients(device, on_last_rank):
    distributed = device.torch.distributed
    distributed.init_process_group("gloo" if ON_CPU else "nccl")
    for step in range(10):
        if step == 5 and distributed.get_rank() == distributed.get_world_size() - 1:
            on_last_rank()
        distributed.all_reduce(device.weights[:1024])
        device.weights[0].item()
    distributed.destroy_process_group()


def hang_skipped_collective(device):
    reduce_gradients(device, queue.Queue().get)


def ok_late_for_collective(device):
    reduce_gradients(device, lambda: ok_short_kernels(device))


if __name__ == "__main__":
    globals()[sys.argv[2]](FRAMEWORKS[sys.argv[1]]())
