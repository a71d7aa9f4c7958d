"""Fit a line to points that a background thread loads. See docs/tutorial.md."""

import queue
from concurrent.futures import ThreadPoolExecutor

LINES = ["1,2", "2,4", "3,6", "4;8", "5,10"]


def load(points):
    try:
        for line in LINES:
            x, y = line.split(",")
            points.put((float(x), float(y)))
    finally:
        points.put(None)


def train():
    points, slope = queue.Queue(), 0.0
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load, points)
        while (point := points.get()) is not None:
            x, y = point
            slope += 0.05 * x * (y - slope * x)
            print(f"slope {slope:.2f}", flush=True)
        loading.result()


train()
