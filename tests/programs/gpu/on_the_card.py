"""PyTorch jobs whose card is busy, with a kernel that spins for ever or with real work: on_the_card.py CASE."""

import queue
import sys
import threading

import driver_api
import torch
from devices import LONG_STEP, QUIET_SECONDS
from training import Training

BLOCKS = 32
"""So few that all run at once on any card, and a kernel lasts only as long as one of them."""


class Guarded(Training):
    """Each step begins with a kernel that waits until a flag is clear."""

    def __init__(self):
        super().__init__()
        self.flag = torch.zeros(1, dtype=torch.int32, device=self.device)
        self.spin = driver_api.kernel("spin_while_set")

    def guarded_step(self, hangs):
        self.flag.fill_(int(hangs))
        self.spin(1, self.flag.data_ptr())
        return self.step()


def hang_kernel_spins():
    training = Guarded()
    for step in range(2 * LONG_STEP):
        training.guarded_step(hangs=step == LONG_STEP)


def hang_kernel_spins_at_once():
    Guarded().guarded_step(hangs=True)


def hang_kernel_spins_in_thread():
    training, questions, answers = Guarded(), queue.Queue(), queue.Queue()

    def answer():
        for number in iter(questions.get, None):
            answers.put(training.guarded_step(hangs=number == LONG_STEP))

    threading.Thread(target=answer, daemon=True).start()
    for step in range(2 * LONG_STEP):
        questions.put(step)
        answers.get()


def ok_evaluates():
    training = Training()
    for step in range(LONG_STEP + 20):
        if step == LONG_STEP:
            training.evaluate(QUIET_SECONDS)
        training.step()


def work(seconds):
    values = torch.ones(BLOCKS * driver_api.THREADS, device="cuda")
    driver_api.kernel("work_for")(BLOCKS, values.data_ptr(), int(seconds * 1e9))
    return values


def ok_kernel_works_long():
    training = Training()
    for step in range(LONG_STEP + 20):
        if step == LONG_STEP:
            work(QUIET_SECONDS).sum().item()
        training.step()


def ok_waits_for_callback():
    finished, values = threading.Event(), work(QUIET_SECONDS)
    driver_api.call_back(finished.set)
    finished.wait()
    values.sum().item()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
