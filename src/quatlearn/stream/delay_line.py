"""The delay line that a filter reads its regressors from, and the way from a caller's rows into vectors and back."""

import math
from typing import Any

import numpy as np

from quatlearn._core.chains import Stage
from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined
from quatlearn._core.parts import Indices, Scratch, Vector, Working
from quatlearn._core.simd import lane_mask, load_four, pack, splat, store_four, total, unpack
from quatlearn.stream.engine import Port
from quatlearn.stream.rings import Lags

FILTER_BLOCK = 104  # a filter's row takes so little time that it needs longer blocks than other stages


class DelayLine(Stage):
    """The last `taps` inputs as quaternions, with 0 for NaN."""

    port: Port
    lags: Lags
    taps: int
    width: int  # of a sensor in the caller's rows
    mask: Vector  # zeroes the older samples that pad a window
    reached: Working[int]  # the number of coming regressors that a NaN reaches
    is_incomplete: Scratch[Indices]  # for each row of the block

    def __init__(self, port: Port, taps: int, sensors: int, width: int) -> None:
        self.port, self.taps, self.width = port, taps, width
        self.lags, self.mask = Lags(4 * sensors, taps, block=FILTER_BLOCK), lane_mask(4 * sensors * taps)
        self.is_incomplete = np.zeros(FILTER_BLOCK, np.int64)

    def run(self, n: int) -> None:
        lags, rows, now, width, probe = self.lags, self.port.inputs, self.port.now, self.width, splat(0.0)
        for row in range(n):
            start = lags.start(now + row)
            twin = lags.twin(start)
            for sensor in range(lags.channels // 4):
                sample = quaternion_in(rows, row, sensor, width)
                store_four(lags.values, start + 4 * sensor, sample)
                store_four(lags.values, twin + 4 * sensor, sample)
                probe = probe + sample
        self.is_incomplete[:n] = 0
        if self.reached or math.isnan(total(probe)):
            self.mark_gaps(n)

    def mark_gaps(self, n: int) -> None:
        lags = self.lags
        for row in range(n):
            for channel in range(lags.channels):
                if math.isnan(lags.values[lags.start(self.port.now + row) + channel]):
                    lags.put(self.port.now + row, channel, 0.0)
                    self.reached = self.taps
            self.is_incomplete[row] = self.reached
            self.reached = max(self.reached - 1, 0)


@inlined
def quaternion_in(rows: Array, row: int, sensor: int, width: int) -> Any:
    """One sensor's sample as a quaternion in lanes."""
    at = width * sensor
    if width == 4:
        return load_four(rows, (row, at))
    return pack((0.0, rows[row, at], rows[row, at + 1], rows[row, at + 2]))


@inlined
def put_quaternion(rows: Array, row: int, sensor: int, width: int, q: Any) -> None:
    """The reverse of `quaternion_in`."""
    at = width * sensor
    if width == 4:
        store_four(rows, (row, at), q)
    else:
        rows[row, at], rows[row, at + 1], rows[row, at + 2] = unpack(q)[1:]
