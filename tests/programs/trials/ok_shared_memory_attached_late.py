"""The job waits on a semaphore in shared memory that only it has mapped. A child knows the name, and attaches later."""

import ctypes
import multiprocessing
import time
from multiprocessing import shared_memory

import stage

libc = ctypes.CDLL(None)


def semaphore_in(block):
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(block.buf)))


def render(name):
    time.sleep(stage.QUIET_SECONDS)
    block = shared_memory.SharedMemory(name)
    block.buf[64] = 7
    libc.sem_post(semaphore_in(block))
    block.close()


if __name__ == "__main__":
    frame = shared_memory.SharedMemory(create=True, size=4096)
    libc.sem_init(semaphore_in(frame), 1, 0)
    renderer = multiprocessing.get_context("spawn").Process(target=render, args=(frame.name,))
    renderer.start()
    stage.quiet()
    libc.sem_wait(semaphore_in(frame))
    assert frame.buf[64] == 7
    renderer.join()
    frame.close()
    frame.unlink()
