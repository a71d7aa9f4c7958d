import asyncio
import os
import threading

import dask
import work
from distributed import Client

if __name__ == "__mp_main__" and os.path.exists("died"):
    work.start_slowly()

if __name__ == "__main__":
    # By default dask gives up a worker that is not back within 15 s, and the client then waits for ever.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as client:
        future, done = client.submit(work.task, 1), threading.Event()
        future.result()
        client.submit(work.die_once, os.getcwd()).result()
        client.submit(asyncio.sleep, work.QUIET_SECONDS).result()
        future = client.submit(work.task, 1, pure=False)
        future.add_done_callback(lambda _: done.set())
        done.wait()
        work.rest()
    print("finished")
