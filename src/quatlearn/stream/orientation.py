"""Unit quaternions as a signal: q and -q are one rotation."""

import math

import numpy as np

from quatlearn._core.chains import Stage
from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel
from quatlearn._core.parts import Matrix, Working
from quatlearn.stream.engine import Port
from quatlearn.stream.rings import at, ring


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


@inlined
def dot(p: Array, q: Array) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2] + p[3] * q[3]


@inlined
def normalise(q: Array) -> None:
    length = math.sqrt(dot(q, q))
    for c in range(4):
        q[c] = q[c] / length if length > 0 else math.nan


@inlined
def unflip_one(q: Array, previous: Array) -> float:
    """Give q the sign nearer to `previous`, and make that q. Returns the factor; NaN is left alone."""
    agreement, largest = dot(q, previous), 0.0
    if math.isnan(agreement):
        return math.nan
    for c in range(4):
        largest = q[c] if abs(q[c]) > abs(largest) else largest
    # With nothing to go by, choose so that the result does not depend on the sign given.
    sign = math.copysign(1.0, agreement if agreement else largest)
    for c in range(4):
        previous[c] = q[c] = sign * q[c]
    return sign


@kernel
def _unflip(q: Array, previous: Array) -> None:
    for sample in q:
        for sensor in range(len(previous)):
            unflip_one(sample[sensor], previous[sensor])


def unflipped(q: Array) -> Array:
    """Orientations (n, sensors, 4) at unit length, with the signs that make them continuous. It looks only back."""
    result = np.ascontiguousarray(unit(q))
    _unflip(result, np.zeros(q.shape[1:]))
    return result


class Entrance(Stage):
    """Takes the caller's rows into a ring, and unflips them if they are orientations."""

    port: Port
    previous: Working[Matrix]  # for each orientation
    samples: Working[Matrix]
    signs: Working[Matrix]  # a ring of the factor that each orientation's latest observation was given

    def __init__(self, port: Port, channels: int, orientation: bool) -> None:
        count = channels // 4 * orientation
        self.port, self.previous = port, np.zeros((count, 4))
        self.samples, self.signs = ring(0, channels), ring(1, count)

    def run(self, n: int) -> None:
        for t in self.port.samples(n):
            sample = at(self.samples, t)
            for c in range(len(sample)):
                sample[c] = self.port.targets[t - self.port.now, c]
            for sensor in range(len(self.previous)):
                normalise(sample[4 * sensor : 4 * sensor + 4])
                sign = unflip_one(sample[4 * sensor : 4 * sensor + 4], self.previous[sensor])
                at(self.signs, t)[sensor] = at(self.signs, t - 1)[sensor] if math.isnan(sign) else sign
