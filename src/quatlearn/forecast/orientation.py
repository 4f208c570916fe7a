"""Unit quaternions as a signal: q and -q are one rotation."""

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import kernel


def unit(q: Array) -> Array:
    """q / |q|. A quaternion that is zero or partly NaN is no rotation, and becomes NaN."""
    length = np.sqrt(np.square(q).sum(axis=-1, keepdims=True))
    return q / np.where(length > 0, length, np.nan)


def nearest_sign(q: Array, reference: Array) -> Array:
    """q or -q, whichever lies nearer to `reference`."""
    return np.where((q * reference).sum(axis=-1, keepdims=True) < 0, -q, q)


def is_orientation(values: Array, tolerance: float) -> bool:
    """Whether rows of four numbers have unit length, but for a few bad ones."""
    if values.shape[-1] != 4:
        return False
    lengths = np.linalg.norm(values, axis=-1)
    lengths = lengths[lengths > 0]
    return lengths.size > 0 and bool(np.mean(np.abs(lengths - 1) < tolerance) > 0.95)


@kernel
def _unflip(q: Array, last: Array, latest: Array) -> None:
    for t in range(len(q)):
        for sensor in range(q.shape[1]):
            sample, previous = q[t, sensor], last[0, sensor]
            if not np.isnan(sample[0]):
                agreement = largest = 0.0
                for c in range(4):
                    agreement += sample[c] * previous[c]
                    largest = sample[c] if abs(sample[c]) > abs(largest) else largest
                # With nothing to go by, choose so that the result does not depend on the sign given.
                sign = np.sign(agreement if agreement else largest)
                for c in range(4):
                    last[1, sensor, c] = sample[c]
                    previous[c] = sample[c] = sign * sample[c]
            for c in range(4):
                latest[t, sensor, c] = last[1, sensor, c]


class Unflipper:
    """Makes a stream of orientations (n, sensors, 4) continuous, looking only backwards."""

    def __init__(self, sensors: int) -> None:
        self.state = {"last": np.zeros((2, sensors, 4))}  # the last observation, unflipped and as given

    def run(self, q: Array) -> tuple[Array, Array]:
        """The continuous unit quaternions, and for each row the latest observation with its own sign."""
        continuous = np.ascontiguousarray(unit(q))
        latest = np.empty_like(continuous)
        _unflip(continuous, self.state["last"], latest)
        return continuous, latest
