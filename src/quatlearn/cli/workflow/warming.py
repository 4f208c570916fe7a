"""On a first run, other processes compile the forecaster's later stages into the cache while this one begins."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name

# Those that take long, in the order in which a forecast needs them.
STAGES = [
    "stream.entrance:Entrance",
    "stream.intake:Intake",
    "forecast.experts.motion:Lattice",
    "forecast.mixing:Mixer",
    "forecast.experts.linear:LinearBank",
    "learners.ridge:Fit",
    "forecast.experts.long:LongLags",
    "forecast.experts.analogues:Analogues",
    "forecast.corrector:Corrector",
    "forecast.network:Network",
    "learners.perceptron:Perceptron",
    "forecast.stacking:Stacker",
    "forecast.caution:Caution",
    "forecast.intervals:Outlet",
    "stream.engine:Feed",
    "stream.delay_line:DelayLine",
    "learners.lms:LmsRule",
]
MOST_HELPERS = 3  # each takes about 400 MB


@contextmanager
def rare_collections() -> Iterator[None]:
    """Imports and Numba make millions of objects that live on. Searching them for garbage takes a tenth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def helpers() -> Iterator[None]:
    """Nothing waits for them, so one that fails costs nothing."""
    from joblib import cpu_count

    count, silent = min(cpu_count() - 1, MOST_HELPERS), subprocess.DEVNULL
    with ExitStack() as running:
        for share in range(count):
            command = [sys.executable, "-P", "-m", __name__, *STAGES[::-1][share::count]]
            with suppress(OSError):
                helper = subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent)
                running.callback(running.enter_context(helper).kill)
        yield


def compile_stages(names: list[str]) -> None:
    for name in names:
        kind = resolve_name(f"quatlearn.{name}")
        kind.__new__(kind)  # which compiles it


if __name__ == "__main__":
    with rare_collections():
        compile_stages(sys.argv[1:])
