"""The forecaster's last stage: it hands out each forecast, with a prediction interval from past errors.

The half-width is the recent size of the errors times a multiplier. That grows with every miss and
shrinks with every hit, so the share of misses settles at the one asked for, whatever the errors' law.
"""

import math

import numpy as np

from quatlearn._core.chains import Stage
from quatlearn._core.parts import Learnt, Matrix, Vector, Working
from quatlearn.forecast.experts.base import Panel
from quatlearn.stream.level import WARM_UP, ceiling_of, follow
from quatlearn.stream.orientation import Entrance, normalise
from quatlearn.stream.rings import at, ring
from quatlearn.stream.stream import Stream


class Outlet(Stage):
    stream: Stream
    entrance: Entrance
    final: Panel
    horizon: int
    first_column: int
    coverage: float
    count: Learnt[Vector]
    size: Learnt[Vector]  # the mean absolute error of late
    multiplier: Learnt[Vector]
    ahead: Working[Matrix]  # rings
    widths: Working[Matrix]

    def __init__(
        self, stream: Stream, entrance: Entrance, final: Panel, horizon: int, first_column: int, coverage: float
    ) -> None:
        self.stream, self.entrance, self.final = stream, entrance, final
        self.horizon, self.first_column, self.coverage = horizon, first_column, coverage
        self.count, self.size, self.multiplier = np.zeros((3, stream.channels))
        self.multiplier[:] = -math.log(1 - coverage)  # right for Laplace's law
        self.ahead, self.widths = ring(horizon, stream.channels) + np.nan, ring(horizon, stream.channels) + np.nan

    def learn(self, c: int, error: float, width: float) -> None:
        pace = 1 / math.sqrt(self.horizon)  # a long horizon reports its misses late and in runs
        self.count[c] += 1
        if width > 0 and (error or self.multiplier[c] > 1):
            rate = pace * min(max(2 / self.count[c], 0.015), 0.1)
            factor = math.exp(rate * ((error > width) - (1 - self.coverage)))
            self.multiplier[c] = min(max(self.multiplier[c] * factor, 1e-3), 1e3)
        size = follow(self.size[c], error, ceiling_of(self.size[c], self.count[c], 30.0), self.count[c], 0.1 * pace)
        self.size[c] = size * (size > 1e-150)

    def run(self, n: int) -> None:
        stream, port = self.stream, self.stream.port
        for t in stream.samples(n):
            ahead, value, age, signs = at(self.ahead, t), at(stream.value, t), at(stream.age, t), self.entrance.signs
            for c in range(len(ahead)):
                ahead[c] = value[c] + at(self.final.forecasts, t)[c, 0]
            for sensor in range(signs.shape[1]):
                normalise(ahead[4 * sensor : 4 * sensor + 4])
            for c in range(len(ahead)):
                error = abs(value[c] - at(self.ahead, t - self.horizon)[c])
                if not age[c] and error >= 0:
                    self.learn(c, error, at(self.widths, t - self.horizon)[c])
                width = self.size[c] * self.multiplier[c] * math.sqrt(1 + age[c] / self.horizon)
                at(self.widths, t)[c] = width if self.count[c] >= WARM_UP else math.nan
                own = t - port.now, self.first_column + c
                port.outputs[own] = ahead[c] * (at(signs, t)[c // 4] if signs.shape[1] else 1.0)
                if len(port.errors):
                    port.errors[own] = at(self.widths, t)[c]
