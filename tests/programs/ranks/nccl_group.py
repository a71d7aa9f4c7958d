"""Makes the entries that ProcessGroupNCCL would, in PyTorch's real recorder, and sends nothing.

It needs librecorder.so and offsets.json in the working folder.
"""

import ctypes
import json
from pathlib import Path

import torch  # noqa: F401 (it loads libtorch_cuda.so)

with open("/proc/self/maps") as maps:
    BASE = next(int(line.partition("-")[0], 16) for line in maps if line.endswith("/libtorch_cuda.so\n"))
recorder = ctypes.CDLL("./librecorder.so")
recorder.open_recorder(*(ctypes.c_void_p(BASE + offset) for offset in json.loads(Path("offsets.json").read_text())))
size_t = ctypes.c_size_t


class Group:
    """A call with `ends=False` is one that waits for ever."""

    def __init__(self, name, ranks, rank, has_watchdog=True):
        self.id = size_t(recorder.new_group(name.encode(), (size_t * len(ranks))(*ranks), size_t(len(ranks))))
        self.ranks, self.rank, self.has_watchdog = ranks, rank, has_watchdog
        self.collectives = self.transfers = self.operations = 0

    def all_reduce(self, ends=True):
        self.collectives += 1
        self.operations += 1
        self._launch("nccl:all_reduce", self.collectives, b"ALLREDUCE", ends)

    def capture_coalesced(self):
        """Record a coalesced collective as during the capture of a CUDA graph, which the watchdog is not told of."""
        self.collectives += 1
        self.operations += 1
        self._record("nccl:allreduce_coalesced")

    def transfer(self, operation, peer, ends=True):
        self.transfers += 1
        self.operations += 1
        self._launch(self._title(operation, peer), self.transfers, operation.upper().encode(), ends, is_p2p=True)

    def batch_isend_irecv(self, *parts, ends=True):
        self.transfers += 1
        for operation, peer in parts:
            self.operations += 1
            self._record(self._title(operation, peer), is_p2p=True)
        self._launch("nccl:coalesced", self.transfers, b"COALESCED", ends)

    def _title(self, operation, peer):
        arrow = "->" if operation == "send" else "<-"
        return f"nccl:{operation} {self.ranks.index(self.rank)}{arrow}{self.ranks.index(peer)}"

    def _record(self, title, is_p2p=False):
        numbers = map(size_t, (self.collectives, self.transfers, self.operations))
        return recorder.record(self.id, *numbers, title.encode(), is_p2p)

    def _launch(self, title, number, kind, ends, is_p2p=False):
        entry = self._record(title, is_p2p)
        if self.has_watchdog:
            recorder.enqueue(self.id, size_t(number), kind)
            if ends:
                recorder.complete(self.id, size_t(number), kind, size_t(entry))
