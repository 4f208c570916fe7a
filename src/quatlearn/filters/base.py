"""What all adaptive filters share: shapes, the delay line, weights, and calls that fail cleanly."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, as_quaternions, as_vectors, real_number, refuse_large, whole_number
from quatlearn._core.compiling import WORK_PER_CALL, read_only
from quatlearn._core.memory import check_memory
from quatlearn._core.model import Model, State, fill_arrays
from quatlearn._core.simd import LANES, aligned_zeros, padded
from quatlearn.errors import InputError
from quatlearn.filters.delay_line import BATCH, DONE
from quatlearn.linearity import from_blocks, involution_count, to_blocks

MAX_WEIGHTS = 2**24  # real numbers: 128 MiB
_NO_TRACE = np.empty((0, 0, 0, 0))
_FLOAT = np.dtype(np.float64)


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


class AdaptiveFilter(Model):
    """The interface of every filter. Signals are (n, 4) or (n, sensors, 4); a last axis of 3 is (0, x, y, z).

    Weights and delay line start at zero, and the first call fixes the shapes. A sample with NaN in its
    regressor or target changes no weight.
    """

    MAX_REGRESSOR: ClassVar[int]  # the limit on taps times input sensors

    # Set by `_allocate`: the compiled loop, and what it takes after the signals and the results.
    _kernel: Callable[..., int]
    _arguments: tuple[Any, ...]
    _stored: Array  # the weights (outputs, rows, window), laid out like the delay line: oldest tap first
    _real_form = True  # the rows are the output's four components; else the involutions

    def __init__(self, taps: int, linearity: str, leakage: float, initial_weights: ArrayLike | None) -> None:
        self.taps = whole_number(taps, "taps", 1, self.MAX_REGRESSOR)
        self._involutions = involution_count(linearity)
        self.linearity = linearity
        self.leakage = real_number(leakage, "leakage", 0, 1)
        self.initial_weights = None
        if initial_weights is not None:
            self.initial_weights = as_quaternions(initial_weights, "initial_weights").copy()
            if not np.isfinite(self.initial_weights).all():
                raise InputError("initial_weights must be finite")
        self._shapes: tuple[tuple[int, ...], tuple[int, ...]] | None = None
        self._arrays: dict[str, Array] = {}

    def run(self, x: ArrayLike, d: ArrayLike, *, adapt: bool = True, trajectory: bool = False) -> FilterResult:
        """Estimate the target `d` from the input `x`, learning after each sample. Continues the last call.

        Args:
            x: The input, (n, 4) or (n, sensors, 4).
            d: The target, (n, 4) or (n, outputs, 4).
            adapt: False freezes the weights; the delay line still advances.
            trajectory: Also return the weights after every sample.
        """
        inputs = as_vectors(x, "x", largest=None)  # the kernel looks for infinity in all that it reads
        targets = as_vectors(d, "d", largest=None if adapt else math.inf)
        if len(inputs) != len(targets):
            raise InputError(f"x and d must be equally long, but have {len(inputs)} and {len(targets)} samples")
        before = self.get_state()
        try:
            self._fix_shapes(inputs.shape[1:], targets.shape[1:])
            result = self._stream(inputs, targets if adapt else np.full_like(targets, np.nan), trajectory)
        except BaseException as error:  # Ctrl-C too: the caller gets no output, so nothing may be learnt
            self.set_state(before)
            self._recover(error)
            raise
        if not adapt:
            result.error = targets - result.output
        return result

    def update(self, x: ArrayLike, d: ArrayLike) -> FilterResult:
        """`run` for a single sample, which has no time axis."""
        # Plain arrays of the known shapes go straight to the kernel. If it objects, `run` says why.
        if (
            type(x) is np.ndarray
            and type(d) is np.ndarray
            and x.dtype is d.dtype is _FLOAT
            and (x.shape, d.shape) == self._shapes
        ):
            held_x, held_d, output, error, arguments = self._single
            held_x[...], held_d[...] = x, d
            if self._kernel(*arguments) == DONE:
                return FilterResult(output.copy(), error.copy())
        result = self.run(as_floats(x, "x")[None], as_floats(d, "d")[None])
        return FilterResult(result.output[0], result.error[0])

    def predict(self, x: ArrayLike) -> Array:
        """The output for the signal `x`, were it to come next with the weights frozen. Changes nothing."""
        inputs = as_vectors(x, "x")
        shape = self._shapes[1] if self._shapes else self._initial_target_shape(inputs.shape[1:])
        return copy.copy(self).run(inputs, np.full((len(inputs), *shape), np.nan)).output

    @property
    def weights(self) -> Array:
        """A copy of w in y = sum w x: `([outputs,] [involutions,] taps, [sensors,] 4)`, newest tap first."""
        if self._shapes:
            return self._public(self._stored[None])[0]
        if self.initial_weights is not None:
            return self.initial_weights.copy()
        return np.zeros(self._weight_shape((4,), (4,)))

    def get_state(self) -> State:
        if not self._shapes:
            return {}
        arrays = {name: array.copy() for name, array in self._arrays.items()}
        return {"input_shape": list(self._shapes[0]), "target_shape": list(self._shapes[1]), **arrays}

    def set_state(self, state: State) -> None:
        self._shapes, self._arrays = None, {}
        if state:
            self._fix_shapes(tuple(state["input_shape"]), tuple(state["target_shape"]))
            fill_arrays(self._arrays, state)

    @abstractmethod
    def _allocate(self, line: Array, stored: Array, sensors: int) -> None:
        """Add the blank state to `_arrays`, and set `_kernel` and `_arguments`."""

    def _work_per_sample(self) -> int:
        return 8 * self._stored.size

    def _explain(self, row: int, x: Array) -> Exception:
        """The error to raise when the kernel has stopped at `row` of the input `x`."""
        return ArithmeticError(f"the filter stopped at sample {row}")

    def _recover(self, error: BaseException) -> None:
        """Called after a failed call was undone."""

    def _weight_shape(self, input_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> tuple[int, ...]:
        involutions = (self._involutions,) if self._involutions > 1 else ()
        return (*target_shape[:-1], *involutions, self.taps, *input_shape[:-1], 4)

    def _initial_target_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        outputs = self.weights.shape[: -len(self._weight_shape(input_shape, (4,)))]
        return (*outputs, input_shape[-1])

    def _fix_shapes(self, input_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> None:
        if self._shapes:
            if (input_shape, target_shape) != self._shapes:
                raise InputError(
                    f"this filter takes samples of x shaped {self._shapes[0]} and of d shaped "
                    f"{self._shapes[1]}, not {input_shape} and {target_shape}; reset() frees the shapes"
                )
            return
        sensors, outputs = math.prod(input_shape[:-1]), math.prod(target_shape[:-1])
        if self.taps * sensors > self.MAX_REGRESSOR or 16 * self.taps * sensors * outputs > MAX_WEIGHTS:
            raise InputError(
                f"{self.taps} taps, {sensors} sensors and {outputs} outputs are too many: taps x sensors may "
                f"be {self.MAX_REGRESSOR:,} at most, and taps x sensors x outputs {MAX_WEIGHTS // 16:,}"
            )
        shape = self._weight_shape(input_shape, target_shape)
        if self.initial_weights is not None and self.initial_weights.squeeze().shape != tuple(
            n for n in shape if n > 1
        ):
            raise InputError(f"initial_weights must be shaped {shape}, not {self.initial_weights.shape}")

        window = padded(4 * sensors * self.taps)
        line = aligned_zeros(window + 4 * sensors * BATCH + LANES)
        self._stored = aligned_zeros(outputs, 4 if self._real_form else self._involutions, window)
        if self.initial_weights is not None:
            self._store(self.initial_weights.reshape(outputs, self._involutions, self.taps, sensors, 4))
        self._arrays = {"history": line[: window - 4 * sensors], "weights": self._stored}
        self._allocate(line, self._stored, sensors)
        self._prepare_single(input_shape, target_shape)
        self._shapes = input_shape, target_shape

    def _prepare_single(self, input_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> None:
        """Buffers for `update`, and the kernel's arguments with views of them."""
        buffers = [np.zeros(shape) for shape in (input_shape, target_shape, target_shape, target_shape)]
        x, d, output, error = (buffer.reshape(1, -1, buffer.shape[-1]) for buffer in buffers)
        arguments = read_only(x), read_only(d), output, error, _NO_TRACE, *self._arguments
        self._single: tuple[Any, ...] = (*buffers, arguments)

    def _store(self, weights: Array) -> None:
        rows = weights[:, :, ::-1]
        if self._real_form:
            rows = np.moveaxis(to_blocks(np.moveaxis(rows, 1, -2)), -2, 1)
        self._stored[..., -rows[0, 0].size :] = rows.reshape(*rows.shape[:2], -1)

    def _public(self, stored: Array) -> Array:
        """A series of stored weights in the layout of `weights`."""
        assert self._shapes
        sensors = math.prod(self._shapes[0][:-1])
        rows = stored[..., -4 * sensors * self.taps :].reshape(*stored.shape[:3], self.taps, sensors, 4)
        if self._real_form:
            rows = np.moveaxis(from_blocks(np.moveaxis(rows, 2, -2), self.linearity), -2, 2)
        return rows[:, :, :, ::-1].reshape(len(stored), *self._weight_shape(*self._shapes)).copy()

    def _stream(self, x: Array, d: Array, trajectory: bool, first_row: int = 0) -> FilterResult:
        output, error = np.empty((2, *d.shape))  # one block is likelier to get huge pages
        trace = _NO_TRACE
        if trajectory:  # each row of weights is followed by its intercept
            outputs, rows_each, window = self._stored.shape
            check_memory(24 * len(d) * outputs * rows_each * window, "the trajectory", "run fewer samples a call")
            trace = np.zeros((len(d), outputs, rows_each, window + 1))
        block = min(max(WORK_PER_CALL // self._work_per_sample(), 1), 65536)
        for start in range(0, len(d), block):
            rows = slice(start, start + block)
            views = read_only(x[rows]), read_only(d[rows]), output[rows], error[rows]
            signals = (view.reshape(len(view), -1, view.shape[-1]) for view in views)
            stopped = self._kernel(*signals, trace[rows], *self._arguments)
            if stopped != DONE:
                for signal, name in [(x, "x"), (d, "d")]:  # infinity may be the cause
                    refuse_large(signal, name, first_row=first_row)
                raise self._explain(first_row + start + stopped, x)
        if not trajectory:
            return FilterResult(output, error)
        offsets = trace[:, :, -d.shape[-1] :, -1].reshape(d.shape) if self._real_form else np.zeros(d.shape)
        return FilterResult(output, error, self._public(trace[..., :-1]), offsets.copy())
