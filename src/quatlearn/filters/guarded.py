"""NQLMS and QRLS: two engines inside one guard, so that neither needs tuning or watching."""

import math

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, real_number
from quatlearn._core.simd import LANES, aligned_zeros
from quatlearn.errors import InputError
from quatlearn.filters import guard
from quatlearn.filters.base import AdaptiveFilter
from quatlearn.filters.delay_line import BATCH
from quatlearn.filters.guarded_kernel import run_guarded
from quatlearn.linearity import symmetries


class _GuardedFilter(AdaptiveFilter):
    _step = 0.0  # of normalised LMS; 0 selects RLS
    _forgetting = 0.99  # of the running means, and of RLS

    def __init__(
        self,
        taps: int,
        linearity: str,
        intercept: bool | str,
        huber: float | None,
        leakage: float,
        initial_weights: ArrayLike | None,
    ) -> None:
        super().__init__(taps, linearity, leakage, initial_weights)
        if intercept not in (True, False, "auto"):
            raise InputError(f"intercept must be True, False or 'auto', not {intercept!r}")
        self.intercept = intercept if intercept == "auto" else bool(intercept)
        self.huber = None if huber is None else real_number(huber, "huber", 1)

    @property
    def offset(self) -> Array:
        """The intercept b of y = sum w x + b, shaped like one target sample. Zero while none is in use."""
        if not self._shapes:
            return np.zeros(4)
        means = self._arrays["targets"][guard.MEAN].reshape(-1, 4)
        offset = (means - self._stored @ self._arrays["slots"][guard.MEAN]) * self._status["centred"]
        return offset[:, -self._shapes[1][-1] :].reshape(self._shapes[1])

    def _work_per_sample(self) -> int:
        window = self._stored.shape[-1]
        return 4 // self._involutions * (8 * self._stored.size + (0 if self._step else 4 * window**2)) + 500

    def _allocate(self, line: Array, stored: Array, sensors: int) -> None:
        outputs, _, window = stored.shape
        settings, self._status = np.zeros(1, guard.SETTINGS), np.zeros(1, guard.STATUS)
        settings[0] = (
            self.taps,
            self._step,
            self._forgetting,
            1 - self.leakage,
            math.inf if self.huber is None else self.huber**2,
            self.intercept == "auto",
        )
        self._status["centred"] = self.intercept is True
        spares = aligned_zeros(2, *stored.shape)  # the learner's weights, and the initial ones
        spares[...] = stored
        slots, targets = aligned_zeros(guard.SLOT_ROWS, window), np.zeros((guard.TARGET_ROWS, 4 * outputs))
        channels = np.zeros((guard.CHANNEL_ROWS, 4 * (sensors + outputs)))
        # An odd number of vectors a row keeps the rows from crowding into a few sets of the cache.
        factor = aligned_zeros(0 if self._step else window, window | LANES)
        self._arrays |= {
            "status": self._status.view(np.float64),
            "learner": spares[0],
            "slots": slots[: guard.KEPT_SLOT_ROWS],
            "targets": targets[: guard.MEAN + 1],
            "channels": channels,
            "factor": factor[:, :window],
        }
        self._kernel = run_guarded
        turns = np.tile(symmetries(self.linearity).sum(axis=2), LANES // 4)  # each row's one sign
        state = stored, spares, slots, channels, targets, factor
        self._arguments = line, np.zeros(BATCH), settings, self._status, turns, *state


class NQLMS(_GuardedFilter):
    """iQLMS normalised by each channel's power. Cheap per tap; slow on strongly coloured input.

    Args:
        taps: Length of the delay line, in samples.
        step: The share of each error that its update removes, free of units. Longer adapts faster, and
            adds about step / 2 of the noise power.
        linearity: "strict" weighs x, "semi" also x^i, and "wide" all four involutions.
        intercept: Whether to learn an `offset`. "auto" does so once a channel of the input or target
            shows a mean of more than four standard deviations.
        huber: For spiky sensors: errors beyond this many times their RMS count linearly. Try 1.5;
            smaller is more robust, and slower after a change. Gross outliers are always discounted.
        leakage: The share of each weight that is lost per update. More bounds drift and adds bias.
        initial_weights: Shaped like `weights`. Zero by default.
    """

    MAX_REGRESSOR = 65_536

    def __init__(
        self,
        taps: int = 4,
        step: float = 0.2,
        linearity: str = "strict",
        *,
        intercept: bool | str = "auto",
        huber: float | None = None,
        leakage: float = 0.0,
        initial_weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(taps, linearity, intercept, huber, leakage, initial_weights)
        self._step = real_number(step, "step", 0, 1.5, above=True)

    @property
    def step(self) -> float:
        return self._step


class QRLS(_GuardedFilter):
    """Exponentially weighted least squares, sample by sample. Its cost grows with the square of the taps.

    Args:
        taps: Length of the delay line, in samples.
        forgetting: The weight that a sample keeps per step. The memory is 1 / (1 - forgetting) samples,
            and should be several times 4 x taps x sensors. Smaller follows changes faster.
        linearity: As for `NQLMS`, like `intercept`, `huber`, `leakage` and `initial_weights`.
    """

    MAX_REGRESSOR = 1024

    def __init__(
        self,
        taps: int = 4,
        forgetting: float = 0.999,
        linearity: str = "strict",
        *,
        intercept: bool | str = "auto",
        huber: float | None = None,
        leakage: float = 0.0,
        initial_weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(taps, linearity, intercept, huber, leakage, initial_weights)
        self._forgetting = real_number(forgetting, "forgetting", 0.5, 1)

    @property
    def forgetting(self) -> float:
        return self._forgetting
