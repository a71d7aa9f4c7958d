"""The few things that the GPU cases ask of a device, in each framework. With DEVICE=cpu they run on the processor."""

import ctypes
import os
import time

ON_CPU = os.environ.get("DEVICE") == "cpu"
TOO_MANY = 1 << 46
FOR_EVER = 10**6
QUIET_SECONDS = float(os.environ.get("QUIET_SECONDS", "15"))
LONG_STEP = 250
"""By this step hangdoc knows a job's pace."""


def torch_device(torch):
    """Return this rank's device. NCCL lets ranks share a card only if each claims to be on another host."""
    if ON_CPU:
        return "cpu"
    rank, cards = int(os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    if cards < int(os.environ.get("WORLD_SIZE", "1")):
        os.environ["NCCL_HOSTID"] = f"rank-{rank}"
    torch.cuda.set_device(rank % cards)
    return f"cuda:{rank % cards}"


class Timed:
    """A device whose kernels are loops, of a length that is measured at the start."""

    def __init__(self):
        self.loop(10)
        began = time.monotonic()
        self.loop(self.TRIAL)
        self.turns_a_second = self.TRIAL / (time.monotonic() - began)

    def kernel(self, seconds):
        self.loop(max(1, min(int(seconds * self.turns_a_second), self.MOST)))


class Torch(Timed):
    TRIAL, MOST = (1000, 10**12) if ON_CPU else (10**8, 1 << 62)

    def __init__(self):
        import torch

        self.torch = torch
        self.device = torch_device(torch)
        self.weights = torch.ones(64 << 20, device=self.device)
        super().__init__()

    def loop(self, turns):
        if ON_CPU:
            for _ in range(turns):
                self.weights[:100000].sum()
        else:
            self.torch.cuda._sleep(turns)
            self.torch.cuda.synchronize()

    def exhaust(self):
        self.torch.empty(TOO_MANY, device=self.device)


class Jax(Timed):
    TRIAL, MOST = 1000, (1 << 31) - 1

    def __init__(self):
        os.environ.update(JAX_PLATFORMS="cpu" if ON_CPU else "cuda", XLA_PYTHON_CLIENT_PREALLOCATE="false")
        import jax

        self.numpy, self.weights = jax.numpy, jax.numpy.ones((128, 128))
        self.compiled = jax.jit(lambda x, n: jax.lax.fori_loop(0, n, lambda _, y: jax.numpy.tanh(y @ y), x))
        super().__init__()

    def loop(self, turns):
        self.compiled(self.weights, turns).block_until_ready()

    def exhaust(self):
        self.numpy.ones(TOO_MANY).block_until_ready()


class TensorFlow(Timed):
    TRIAL, MOST = 1000, (1 << 31) - 1

    def __init__(self):
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
        import tensorflow as tf

        assert ON_CPU or tf.config.list_physical_devices("GPU"), "TensorFlow sees no GPU"
        self.tf, self.weights = tf, tf.ones((128, 128))

        def turns(x, n):
            return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.tanh(y @ y)), (0, x))[1]

        self.compiled = tf.function(turns, jit_compile=True, autograph=False)
        super().__init__()

    def loop(self, turns):
        self.compiled(self.weights, self.tf.constant(turns)).numpy()

    def exhaust(self):
        self.tf.random.uniform((1 << 23, 1 << 23))


class StandIn:
    """The library that is built from driver.c."""

    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.driver.cuInit(os.environ.get("DEVICE_FILE", "/dev/nvidia0").encode())

    def kernel(self, seconds):
        self.driver.cuCtxSynchronize(ctypes.c_long(int(seconds * 1000)))

    def exhaust(self):
        raise RuntimeError("CUDA out of memory. Tried to allocate 256.00 TiB.")


FRAMEWORKS = {"torch": Torch, "jax": Jax, "tensorflow": TensorFlow, "stand-in": StandIn}
