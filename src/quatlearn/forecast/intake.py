"""The forecaster's first stage. It bridges gaps and tames jumps, so that no later stage meets either.

Every rule looks at one channel and compares it with its own past, so each channel may have any unit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel, record

TINY = 1e-280  # keeps running powers clear of zero and of the slow subnormal numbers
_ORDER = 4  # of the one-step predictor that bridges gaps
_SHORT_GAP = 8  # after a longer gap the past is no guide to the next steps
_DEAD = 64  # a channel that is missing or constant for so long no longer holds up the others
_JUMP = 30.0  # a step of more than this many times the usual one is shortened to that
_GLITCH = 20.0  # a lone sample this many times the whole range away is taken as missing

_CHANNEL = record("seen value path low high power peak moves missing still doubted")


class Block(NamedTuple):
    """Consecutive samples as the later stages see them. The last axis is the channel."""

    start: int  # samples before this block
    value: Array  # the signal with its gaps bridged; NaN before a channel's first observation
    path: Array  # the running sum of its shortened steps, which is all that the experts learn from
    age: Array  # samples since the channel was last observed
    alive: Array  # 1 unless the channel has long been missing or constant
    usable: Array  # (n,): 1 if the sample may be learnt from
    unbroken: Array  # (n,): samples since the start, a long gap or a jump
    change: Array  # (n, horizons, channels): path[t] - path[t - horizon], each forecast's right answer
    known: Array  # (n, horizons): 1 if both ends of `change` are usable


@inlined
def _next_step(lattice: Array) -> float:
    """Burg's lattice on the steps: it continues a tone, lets noise die away, and cannot blow up."""
    step = 0.0
    for stage in range(_ORDER):
        step += lattice[stage, 0] / (lattice[stage, 1] + TINY) * lattice[stage, 2]
    return step


@inlined
def _advance_lattice(lattice: Array, step: float, learn: bool) -> None:
    forward = backward = step
    for stage in range(_ORDER):
        earlier = lattice[stage, 2]
        if learn:
            lattice[stage, 0] = 0.99 * lattice[stage, 0] + 2 * forward * earlier + TINY
            lattice[stage, 1] = 0.99 * lattice[stage, 1] + forward**2 + earlier**2 + 2 * TINY
        reflection = lattice[stage, 0] / (lattice[stage, 1] + TINY)
        lattice[stage, 2] = backward
        forward, backward = forward - reflection * earlier, earlier - reflection * forward


@inlined
def _observe(channel: Any, lattice: Array, sample: float) -> bool:
    """Take in one channel's sample. Returns whether it breaks with the past."""
    if not channel.seen:
        if not math.isnan(sample):
            channel.seen, channel.value, channel.low, channel.high = 1.0, sample, sample, sample
        channel.missing = 0.0 if channel.seen else _DEAD
        return False
    step, settled = sample - channel.value, channel.moves >= 3
    limit = math.sqrt(max(_JUMP**2 * channel.power, 100 * channel.peak)) if settled else math.inf
    channel.doubted = not channel.doubted and abs(step) > max(limit, _GLITCH * (channel.high - channel.low))
    if math.isnan(sample) or channel.doubted:
        channel.missing += 1
        step = _next_step(lattice) if channel.missing < _DEAD else 0.0
        _advance_lattice(lattice, step, False)
        channel.value += step
        channel.path += step
        return False
    broken = abs(step) > limit or channel.missing > _SHORT_GAP
    step = min(max(step, -limit), limit)
    _advance_lattice(lattice, step, not broken and step != 0)
    if step and not channel.missing:
        channel.moves += 1
        channel.power += max(1 / channel.moves, 0.01) * (step**2 - channel.power)
        channel.peak = max(0.9999 * channel.peak, channel.power)
    channel.low = min(sample, channel.low + 1e-6 * (sample - channel.low))
    channel.high = max(sample, channel.high + 1e-6 * (sample - channel.high))
    channel.still = 0.0 if step else channel.still + 1
    channel.value, channel.missing = sample, 0.0
    channel.path += step
    return broken


@kernel
def _take_in(
    x: Array, horizons: Array, channels: Any, lattices: Array, past: Array, unbroken: Array, block: Block
) -> None:
    count = len(channels)
    for t in range(len(x)):
        bridged = alive = broken = False
        row = (block.start + t) % len(past)
        for c in range(count):
            channel = channels[c]
            broken |= _observe(channel, lattices[c], x[t, c])
            bridged |= 0 < channel.missing < _DEAD
            alive |= not channel.missing and channel.still < _DEAD
            block.value[t, c] = channel.value if channel.seen else math.nan
            block.path[t, c] = past[row, c] = channel.path
            block.age[t, c] = channel.missing
            block.alive[t, c] = max(channel.missing, channel.still) < _DEAD
        block.usable[t] = past[row, count] = alive and not bridged
        block.unbroken[t] = unbroken[0] = 0.0 if broken or not (alive or bridged) else unbroken[0] + 1
        for index in range(len(horizons)):
            origin = row - horizons[index]  # a negative index wraps round, as the ring does
            block.known[t, index] = past[row, count] * past[origin, count]
            for c in range(count):
                block.change[t, index, c] = past[row, c] - past[origin, c]


class Intake:
    def __init__(self, horizons: Array, channels: int) -> None:
        self.horizons, self._channels = horizons, np.zeros(channels, _CHANNEL)
        self.state = {
            "channels": self._channels.view(np.float64),
            "lattices": np.zeros((channels, _ORDER, 3)),
            "past": np.zeros((horizons.max() + 1, channels + 1)),  # a ring of path and usable
            "unbroken": np.zeros(1),
        }

    def run(self, x: Array, start: int) -> Block:
        (n, channels), count = x.shape, len(self.horizons)
        shapes = [(n, channels)] * 4 + [(n,), (n,), (n, count, channels), (n, count)]
        block = Block(start, *map(np.empty, shapes))
        state = self.state
        _take_in(x, self.horizons, self._channels, state["lattices"], state["past"], state["unbroken"], block)
        return block
