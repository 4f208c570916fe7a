"""quatlearn against its peers: the same work, in the same run, on one thread unless a row says otherwise."""

import itertools
import platform

import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

import quatlearn as ql
from benchmarks import speed_filters, speed_networks
from benchmarks.harness import Race, best_times, duration, markdown


def matrix_product():
    a, b = np.random.default_rng(0).normal(size=(2, 512, 512, 4))
    real_a, real_b = ql.algebra.real_matrix(a), b.swapaxes(1, 2).reshape(2048, 512)
    assert_allclose(ql.matmul(a, b).swapaxes(1, 2).reshape(2048, 512), real_a @ real_b, atol=1e-10)
    times = best_times(lambda: ql.matmul(a, b), lambda: real_a @ real_b)
    yield Race("Quaternion matrix product, 512 x 512", "real 2048 x 2048 by 2048 x 512", *times, 1)


def report():
    rows = []
    for race in itertools.chain(speed_filters.races(), speed_networks.races(), matrix_product()):
        ratio = race.theirs / race.ours
        goal = "" if race.target is None else f"{race.target:g}x" + ("" if ratio >= race.target else ", missed")
        shown = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x"
        rows.append([race.work, race.against, duration(race.ours), duration(race.theirs), shown, goal])
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    kernels = f"{blas['internal_api']} with {blas.get('architecture')}"
    setting = f"Python {platform.python_version()}, NumPy {np.__version__}, {kernels} kernels."
    return markdown(["Work", "Against", "quatlearn", "Peer", "Ratio", "Goal"], rows) + f"\n\n{setting}"
