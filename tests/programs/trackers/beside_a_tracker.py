"""With the tracker that is named, wait for a task in a pool. It waits on itself if the second argument is `hang`."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import trackers


def load_shard():
    if sys.argv[2] == "hang":
        return pool.submit(int).result()
    return time.sleep(float(os.environ["QUIET_SECONDS"]))


log = getattr(trackers, sys.argv[1])()
log(1.0)
pool = ThreadPoolExecutor(1)
pool.submit(load_shard).result()
print("finished", flush=True)
os._exit(0)  # Some trackers take long to close, and DVCLive's monitor never does unless it is told to.
