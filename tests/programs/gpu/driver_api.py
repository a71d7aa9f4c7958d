"""The few calls of NVIDIA's driver that PyTorch does not offer. They work on the stream that PyTorch is using."""

import ctypes
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path

import torch

THREADS = 256
WAIT_FOR_EQUAL = 1  # CU_STREAM_WAIT_VALUE_EQ
HostFunction = ctypes.CFUNCTYPE(None, c_void_p)
callbacks = []
"""These must outlive the call that queues them."""


def call(name, *arguments):
    error = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    if error:
        raise RuntimeError(f"{name} failed with CUresult {error}")


def stream():
    torch.ones(1, device="cuda")  # This makes the context current in the calling thread.
    return c_void_p(torch.cuda.current_stream().cuda_stream)


def kernel(name):
    """Return a function that launches a kernel of kernels.ptx, whose arguments all have 64 bits."""
    module, function = c_void_p(), c_void_p()
    stream()
    call("cuModuleLoadData", byref(module), Path(__file__).with_name("kernels.ptx").read_bytes())
    call("cuModuleGetFunction", byref(function), module, name.encode())

    def launch(blocks, *numbers):
        values = [c_uint64(number) for number in numbers]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        call("cuLaunchKernel", function, blocks, 1, 1, THREADS, 1, 1, 0, stream(), pointers, None)

    return launch


def call_back(function):
    """Have the driver's thread call a function once the stream's work is done."""
    callbacks.append(HostFunction(lambda _: function()))
    call("cuLaunchHostFunc", stream(), callbacks[-1], None)


def wait_for_value(tensor, value):
    call("cuStreamWaitValue32_v2", stream(), c_uint64(tensor.data_ptr()), value, WAIT_FOR_EQUAL)
