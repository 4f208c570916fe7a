"""What all adaptive filters share: the calls, the shapes and the weights."""

import copy
import math
import sys
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, as_quaternions, as_vectors, real_number, refuse_large, whole_number
from quatlearn._core.memory import check_memory
from quatlearn._core.simd import padded_zeros
from quatlearn.errors import InputError
from quatlearn.learners.base import NO_TRACE, FilterStage
from quatlearn.linearity import from_blocks, involution_count, to_blocks
from quatlearn.stream.delay_line import FILTER_BLOCK, DelayLine
from quatlearn.stream.engine import Engine, Feed, Port, Recent, succeeds
from quatlearn.stream.layout import Shapes
from quatlearn.stream.model import StreamModel

MAX_WEIGHTS = 2**24  # real numbers: 128 MiB


@dataclass(slots=True)
class FilterResult:
    """What a filter made of its input, before it learnt from each sample.

    Attributes:
        output: The estimate of the target, shaped like it. NaN where the regressor has NaN.
        error: The target minus `output`.
        weights: With `trajectory=True`, the weights after each sample along the first axis.
        offsets: With `trajectory=True`, the intercept after each sample, shaped like `output`.
    """

    output: Array
    error: Array
    weights: Array | None = None
    offsets: Array | None = None


class Single(NamedTuple):
    """Buffers for one sample, shaped like it, and the feeds that learn from it and only predict."""

    x: Array
    d: Array
    output: Array
    error: Array
    learn: Feed
    trial: Feed


class AdaptiveFilter(StreamModel):
    """The interface of every filter. Signals are (n, 4) or (n, sensors, 4); a last axis of 3 is (0, x, y, z).

    Weights and delay line start at zero, and the first call fixes the shapes. A sample with NaN in its
    regressor or target changes no weight.
    """

    MAX_REGRESSOR: ClassVar[int]  # the limit on taps times input sensors

    _real_form = True  # a target sensor's rows of weights are its four components; else the involutions

    def __init__(self, taps: int, linearity: str, leakage: float, initial_weights: ArrayLike | None) -> None:
        self.taps = whole_number(taps, "taps", 1, self.MAX_REGRESSOR)
        self._involutions = involution_count(linearity)
        self.linearity = linearity
        self.leakage = real_number(leakage, "leakage", 0, 1)
        self.initial_weights = None if initial_weights is None else _fixed_weights(initial_weights)
        super().__init__()

    def run(self, x: ArrayLike, d: ArrayLike, *, adapt: bool = True, trajectory: bool = False) -> FilterResult:
        """Estimate the target `d` from the input `x`, learning after each sample. Continues the last call.

        Args:
            x: The input, (n, 4) or (n, sensors, 4).
            d: The target, (n, 4) or (n, outputs, 4).
            adapt: False freezes the weights; the delay line still advances.
            trajectory: Also return the weights after every sample.
        """
        inputs = as_vectors(x, "x", largest=None)  # the engine looks for infinity in all that it reads
        targets = as_vectors(d, "d", largest=None if adapt else math.inf)
        if len(inputs) != len(targets):
            raise InputError(f"x and d must be equally long, but have {len(inputs)} and {len(targets)} samples")
        result = self._run(inputs, targets if adapt else np.broadcast_to(np.nan, targets.shape), trajectory)
        if not adapt:
            result.error = targets - result.output
        return result

    def update(self, x: ArrayLike, d: ArrayLike) -> FilterResult:
        """`run` for a single sample, which has no time axis."""
        x, d = as_floats(x, "x"), as_floats(d, "d")
        with self._lock:
            if (x.shape, d.shape) == self._layout:
                held_x, held_d, output, error, feed, _ = self._single or self._prepare_single()
                held_x[...], held_d[...] = x, d
                if succeeds(feed.address):  # if not, `run` says why
                    return FilterResult(output.copy(), error.copy())
            result = self.run(x[None], d[None])
        return FilterResult(result.output[0], result.error[0])

    def predict(self, x: ArrayLike) -> Array:
        """The output for the signal `x`, were it to come next with the weights frozen. Changes nothing."""
        inputs = as_floats(x, "x")
        with self._lock:
            if self._layout and inputs.shape == (1, *self._layout.inputs):
                held_x, held_d, output, _, _, feed = self._single or self._prepare_single()
                held_x[...], held_d[...] = inputs[0], np.nan
                if succeeds(feed.address):
                    return output[None].copy()
            inputs = as_vectors(inputs, "x")
            shape = self._layout.targets if self._layout else self._initial_target_shape(inputs.shape[1:])
            unknown = np.broadcast_to(np.nan, (len(inputs), *shape))
            return (self if self._engine else copy.copy(self))._run(inputs, unknown, is_trial=True).output

    @property
    def weights(self) -> Array:
        """A copy of w in y = sum w x: `([outputs,] [involutions,] taps, [sensors,] 4)`, newest tap first."""
        with self._lock:
            if self._engine:
                return self._public(self._stage.weights_in_use()[None])[0]
        if self.initial_weights is not None:
            return self.initial_weights.copy()
        return np.zeros(self._weight_shape((4,), (4,)))

    @abstractmethod
    def _make_stage(self, line: DelayLine, width: int, weights: Array) -> tuple[FilterStage, int]:
        """The stage that starts from these rows of weights, and the multiplications that it takes for a sample."""

    @property
    def _stage(self) -> Any:
        assert self._engine
        return self._engine.chain.stages["filter"]

    def _run(self, x: Array, d: Array, trajectory: bool = False, is_trial: bool = False) -> FilterResult:
        results = np.empty((2, *d.shape))  # one block is likelier to get huge pages
        rows = [array.reshape(len(d), math.prod(array.shape[1:])) for array in (x, d, *results)]
        with self._started(Shapes(x.shape[1:], d.shape[1:])) as engine:
            stage = self._stage
            if not trajectory:
                self._feed(engine, *rows, is_trial=is_trial)
                return FilterResult(*results)
            count, size = stage.weights_in_use().shape
            check_memory(24 * len(d) * count * size, "the trajectory", "run fewer samples a call")
            trace = padded_zeros(len(d) + 1, count, size + 1)[:-1]
            try:
                stage.trace, stage.trace_start = trace, engine.port.now
                self._feed(engine, *rows)
            finally:
                stage.trace = NO_TRACE
            offsets = np.zeros(d.shape)
            if self._real_form:
                offsets[...] = trace[..., -1].reshape(*d.shape[:-1], 4)[..., -d.shape[-1] :]
            return FilterResult(results[0], results[1], self._public(trace[..., :-1]), offsets)

    def _prepare_single(self) -> Single:
        assert self._engine
        rows, shapes = self._blank_rows(self._layout, 1), self._layout
        buffers = (array.reshape(shapes.inputs if array is rows.inputs else shapes.targets) for array in rows)
        feeds = Feed([self._engine], rows, self._CAN_DIVERGE), Feed([self._engine], rows, is_trial=True)
        self._single = Single._make([*buffers, *feeds])
        return self._single

    def _explain(self, row: int, inputs: Array, targets: Array) -> Exception:
        refuse_large(inputs, "x")
        refuse_large(targets, "d")
        return ArithmeticError(f"the filter stopped at sample {row}")

    def _layout_from(self, description: Any) -> Shapes:
        return Shapes.described(description)

    def _widths(self, layout: Shapes) -> tuple[int, int, int]:
        return math.prod(layout.inputs), math.prod(layout.targets), math.prod(layout.targets)

    def _weight_shape(self, input_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> tuple[int, ...]:
        involutions = (self._involutions,) if self._involutions > 1 else ()
        return (*target_shape[:-1], *involutions, self.taps, *input_shape[:-1], 4)

    def _initial_target_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        outputs = self.weights.shape[: -len(self._weight_shape(input_shape, (4,)))]
        return (*outputs, input_shape[-1])

    def _build(self, layout: Shapes) -> Engine:
        sensors, outputs = math.prod(layout.inputs[:-1]), math.prod(layout.targets[:-1])
        if self.taps * sensors > self.MAX_REGRESSOR or 16 * self.taps * sensors * outputs > MAX_WEIGHTS:
            raise InputError(
                f"{self.taps} taps, {sensors} sensors and {outputs} outputs are too many: taps x sensors may "
                f"be {self.MAX_REGRESSOR:,} at most, and taps x sensors x outputs {MAX_WEIGHTS // 16:,}"
            )
        weights = np.zeros((outputs * (4 if self._real_form else self._involutions), 4 * self.taps * sensors))
        if self.initial_weights is not None:
            shape = self._weight_shape(*layout)
            if self.initial_weights.squeeze().shape != tuple(n for n in shape if n > 1):
                raise InputError(f"initial_weights must be shaped {shape}, not {self.initial_weights.shape}")
            given = self.initial_weights.reshape(outputs, self._involutions, -1, 4)
            weights.flat[:] = (to_blocks(given.swapaxes(1, 2)).swapaxes(1, 2) if self._real_form else given).ravel()
        line = DelayLine(Port(), self.taps, sensors, layout.inputs[-1])
        stage, work = self._make_stage(line, layout.targets[-1], weights)
        recent = Recent(line.port, self.taps, math.prod(layout.inputs), 0)
        return Engine(recent, {"line": line, "filter": stage}, work, sys.float_info.max, FILTER_BLOCK)

    def _public(self, stored: Array) -> Array:
        """A series of stored weights in the layout of `weights`."""
        rows = stored.reshape(len(stored), math.prod(self._layout.targets[:-1]), -1, stored.shape[-1] // 4, 4)
        if self._real_form:
            rows = from_blocks(rows.swapaxes(2, 3), self.linearity).swapaxes(2, 3)
        return rows.reshape(len(stored), *self._weight_shape(*self._layout)).copy()


def _fixed_weights(given: ArrayLike) -> Array:
    weights = as_quaternions(given, "initial_weights").copy()
    if not np.isfinite(weights).all():
        raise InputError("initial_weights must be finite")
    weights.flags.writeable = False  # a change in place would have no effect
    return weights
