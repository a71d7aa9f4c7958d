"""Logs for the reader's tests: fixtures from real runs, and messages that need a GPU, written after their format."""

from pathlib import Path

from hangdoc.model.memory import OomEvent
from hangdoc.parse.oom.log import OomLog

FIXTURES = Path(__file__).parents[1] / "fixtures/logs"
FRAGMENTED = (FIXTURES / "tf222_fragmented.log").read_text()
KERAS_ON_2_1 = (FIXTURES / "tf21_keras.log").read_text()
SESSION_REPORT = (FIXTURES / "tf222_session_report.log").read_text()
MIB = 1 << 20
GIB = 1 << 30


def read(text: str | bytes) -> list[OomEvent]:
    log = OomLog()
    log.feed(text.encode() if isinstance(text, str) else text)
    return log.events()


def tensorflow_error(shape: str = "1024,1024") -> str:
    return (
        f"errors_impl.ResourceExhaustedError: OOM when allocating tensor with shape[{shape}]"
        " and type float on /job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc [Op:MatMul]\n"
    )


def pytorch_error(
    asked: str = "2.00 GiB", free: str = "1.00 GiB", used: str = "14.00 GiB", idle: str = "9.00 MiB"
) -> str:
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked}."
        " GPU 1 has a total capacity of 16.00 GiB"
        f" of which {free} is free. Process 7 has 15.00 GiB memory in use. Of the allocated memory {used} is allocated"
        f" by PyTorch, and {idle} is reserved by PyTorch but unallocated.\n"
    )


def large_request(size: int) -> str:
    return f"W cpu_allocator_impl.cc:83] Allocation of {size} exceeds 10% of free system memory.\n"


def kernel_kill(pid: int) -> str:
    return (
        "[ 91.100000] python invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0\n"
        "[ 91.100001] memory: usage 524288kB, limit 524288kB, failcnt 31\n"
        + "[ 91.100002] [ 12] 0 12 900 80 4096 0 0 sh\n"
        * 200
        + f"[ 91.100003] oom-kill:constraint=CONSTRAINT_MEMCG,task=python,pid={pid},uid=0\n"
        f"[ 91.100004] Memory cgroup out of memory: Killed process {pid} (python) total-vm:1kB, anon-rss:520000kB\n"
    )
