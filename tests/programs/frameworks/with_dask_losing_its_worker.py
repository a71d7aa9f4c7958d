"""The only worker leaves for good, or with no fault, one comes late in each of the ways in which one can."""

import multiprocessing
import os
import sys
import threading
import time

import dask
import work
from distributed import Client, LocalCluster

if __name__ == "__mp_main__" and os.path.exists("died"):
    work.start_slowly()


def collect(client):
    return client.submit(os.getpid, pure=False).result()  # It hangs here.


if __name__ == "__main__":
    # dask gives up a worker that is not back within this time.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "100ms" if work.HANGS else "1h"})
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1")
    with cluster, Client(cluster) as client:
        collect(client)
        if work.HANGS and sys.argv[1] == "killed":
            while cluster.workers or multiprocessing.active_children():
                for worker in multiprocessing.active_children():  # Its nanny may start another before dask gives up.
                    worker.kill()
                time.sleep(0.1)
        elif work.HANGS:
            client.submit(time.sleep, work.QUIET_SECONDS).result()  # A worker that no look has shown is not missed.
            client.retire_workers(list(client.nthreads()))
        else:
            cluster.scale(0)
            cluster.sync(cluster._correct_state)
            threading.Timer(work.QUIET_SECONDS, cluster.scale, [1]).start()
            collect(client)
            cluster.sync(cluster._correct_state)  # A nanny does not replace a worker that dies before it has started.
            client.submit(work.die_once, os.getcwd()).result()
        collect(client)
    print("finished")
