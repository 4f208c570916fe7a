"""What an LM iteration on Dask moves and costs, on a cluster of two local workers."""

import time

import dask.array
import numpy as np
import psutil
from distributed import Client, LocalCluster

import quatlearn as ql
from benchmarks.harness import duration, markdown

SHARDS, ITERATIONS = 16, 6


def loopback_bytes():
    counters = psutil.net_io_counters(pernic=True)
    return next(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


def measure(rows):
    """The median bytes and seconds of an iteration."""
    generator = dask.array.random.default_rng(0)
    inputs = generator.normal(size=(rows, 8, 4), chunks=(rows // SHARDS, 8, 4))
    marks = []
    ql.QuaternionMLP(max_iter=ITERATIONS, random_state=0).fit(
        inputs, np.sin(inputs[:, 0]), callback=lambda *_: marks.append((loopback_bytes(), time.perf_counter()))
    )
    return np.median(np.diff(marks, axis=0), axis=0)


def report():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        results = {rows: measure(rows) for rows in (SHARDS * 512, SHARDS * 4096, SHARDS * 32768)}
    rows = [
        [f"{n:,}", f"{n * 36 * 8 / 1e6:.0f} MB", f"{moved / 1e6:.1f} MB", duration(seconds)]
        for n, (moved, seconds) in results.items()
    ]
    return markdown(["Samples", "Data", "Moved an iteration", "Time an iteration"], rows)
