"""JAX jobs: with_jax.py CASE. With DEVICE=cpu they need no card."""

import queue
import sys
import threading
import time

from devices import LONG_STEP, QUIET_SECONDS, Jax


def hang_oom_in_jax_feeder(device):
    ready = queue.Queue(4)

    def read_ahead():
        for _ in range(30):
            ready.put(device.numpy.ones((128, 128)))
        device.exhaust()

    threading.Thread(target=read_ahead, daemon=True).start()
    while True:
        device.compiled(ready.get(), 1).block_until_ready()


def hang_solver_meets_nan(device):
    import jax

    @jax.jit
    def halve_until_small(start):
        return jax.lax.while_loop(lambda error: jax.numpy.logical_not(error < 1e-6), lambda error: error * 0.5, start)

    for step in range(2 * LONG_STEP):
        halve_until_small(float("nan") if step == LONG_STEP else 1.0).block_until_ready()
        time.sleep(0.02)


def ok_long_compiled_loop(device):
    for step in range(LONG_STEP + 20):
        device.kernel(QUIET_SECONDS if step == LONG_STEP else 0.001)
        time.sleep(0.02)


if __name__ == "__main__":
    globals()[sys.argv[1]](Jax())
