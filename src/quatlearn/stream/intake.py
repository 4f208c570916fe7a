"""The forecaster's first stage. It bridges gaps and tames jumps, so that no later stage meets either.

Every rule looks at one channel and compares it with its own past, so each channel may have any unit.
"""

import math

import numpy as np

from quatlearn._core.chains import Stage
from quatlearn._core.parts import Learnt, Matrix, Vector, Working
from quatlearn.stream.lattice import Lattices
from quatlearn.stream.level import follow
from quatlearn.stream.rings import at, place
from quatlearn.stream.stream import Stream

SHORT_GAP = 8  # after a longer gap the past is no guide to the next steps
DEAD = 64  # a channel that is missing or constant for so long no longer holds up the others
JUMP = 30.0  # a step of more than this many times the usual one is shortened to that
GLITCH = 20.0  # a lone sample this many times the whole range away is taken as missing


class Intake(Stage):
    stream: Stream
    samples: Matrix  # a ring
    bridge: Lattices
    moves: Learnt[Vector]
    power: Learnt[Vector]  # of the steps
    peak: Learnt[Vector]
    low: Learnt[Vector]
    high: Learnt[Vector]
    seen: Working[Vector]
    still: Working[Vector]
    doubted: Working[Vector]

    def __init__(self, stream: Stream, samples: Matrix) -> None:
        self.stream, self.samples, self.bridge = stream, samples, Lattices(stream.channels, 4, 0.99)
        self.moves, self.power, self.peak, self.low, self.high = np.zeros((5, stream.channels))
        self.seen, self.still, self.doubted = np.zeros((3, stream.channels))

    def observe(self, t: int, c: int) -> bool:
        """Take in one channel's sample. Returns whether it breaks with the past."""
        stream, sample = self.stream, at(self.samples, t)[c]
        value, path, age = at(stream.value, t), at(stream.path, t), at(stream.age, t)
        value[c], path[c], age[c] = at(stream.value, t - 1)[c], at(stream.path, t - 1)[c], at(stream.age, t - 1)[c]
        if not self.seen[c]:
            self.seen[c], value[c], age[c] = not math.isnan(sample), sample, DEAD * math.isnan(sample)
            if self.seen[c]:
                self.low[c] = self.high[c] = sample
            return False
        step = sample - value[c]
        limit = math.sqrt(max(JUMP**2 * self.power[c], 100 * self.peak[c])) if self.moves[c] >= 3 else math.inf
        self.doubted[c] = not self.doubted[c] and abs(step) > max(limit, GLITCH * (self.high[c] - self.low[c]))
        if math.isnan(sample) or self.doubted[c]:
            age[c] += 1
            step = self.bridge.predict(c) if age[c] < DEAD else 0.0
            self.bridge.push(c, step, False)
            value[c] += step
            path[c] += step
            return False
        broken = abs(step) > limit or age[c] > SHORT_GAP
        step = min(max(step, -limit), limit)
        self.bridge.push(c, step, not broken and step != 0)
        if step and not age[c]:
            self.moves[c] += 1
            self.power[c] = follow(self.power[c], step**2, math.inf, self.moves[c], 0.01)
            self.peak[c] = max(0.9999 * self.peak[c], self.power[c])
        self.low[c] = min(sample, self.low[c] + 1e-6 * (sample - self.low[c]))
        self.high[c] = max(sample, self.high[c] + 1e-6 * (sample - self.high[c]))
        self.still[c] = 0.0 if step else self.still[c] + 1
        value[c], age[c] = sample, 0.0
        path[c] += step
        return broken

    def run(self, n: int) -> None:
        stream = self.stream
        for t in stream.samples(n):
            bridged = alive = broken = False
            for c in range(stream.channels):
                broken |= self.observe(t, c)
                age = at(stream.age, t)[c]
                bridged |= 0 < age < DEAD
                alive |= not age and self.still[c] < DEAD
                at(stream.alive, t)[c] = max(age, self.still[c]) < DEAD
            row = place(stream.usable, t)
            stream.usable[row] = alive and not bridged
            stream.unbroken[row] = 0.0 if broken or not (alive or bridged) else at(stream.unbroken, t - 1) + 1
