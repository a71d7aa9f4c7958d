"""A DataLoader's worker is stuck for good on a sample, but the loader has a timeout, and the job skips that shard."""

import threading

import stage
from torch.utils.data import DataLoader, Dataset


class Videos(Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        threading.Event().wait()


batches = iter(DataLoader(Videos(), num_workers=1, timeout=stage.QUIET_SECONDS, multiprocessing_context="fork"))
try:
    stage.quiet()
    next(batches)
except RuntimeError as error:
    assert "timed out" in str(error)
