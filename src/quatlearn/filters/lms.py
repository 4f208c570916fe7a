"""The LMS family of Jahanchahi 2012: the generic rule (27), and the rows of Table 1 as presets."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, real_number
from quatlearn._core.simd import LANES, aligned_zeros
from quatlearn.algebra import INVOLUTION_SIGNS, UNITS, multiply
from quatlearn.errors import DivergenceError, InputError
from quatlearn.filters.base import AdaptiveFilter
from quatlearn.filters.bounds import largest_safe_step
from quatlearn.filters.delay_line import BATCH
from quatlearn.filters.lms_kernel import ENERGY, run_lms

# (alpha, beta, gamma, delta)
TABLE_1 = {"QLMS": (0.25, 0.75, 0.75, 0.25), "HRQLMS": (0.25, 0.25, 0.75, 0.75), "IQLMS": (0.75, 0.75, 0.75, 0.75)}


def _rule_table(coefficients: Sequence[float], involutions: int) -> Array:
    """For each involution, the factors of e[a] x[a XOR c] in the update, then of w[a] x[a XOR c] in y."""
    alpha, beta, gamma, delta = coefficients
    a, c = np.indices((4, 4))
    b = a ^ c
    signs = multiply(UNITS[a], UNITS[b])[a, c, c] * INVOLUTION_SIGNS[:involutions, b]
    factors = np.array([[alpha, -beta], [gamma, -delta]])[np.sign(c), np.sign(b)]  # (27)
    table = aligned_zeros(involutions, 8, LANES)
    table[...] = np.tile(np.concatenate([signs * factors, signs.swapaxes(1, 2)], axis=1), LANES // 4)
    return table


class GenericQLMS(AdaptiveFilter):
    """Jahanchahi's generic rule (27), with the output y = sum w x.

    The step has to suit the data's scale (see `step_bounds`). If the weights run away, the call raises
    `DivergenceError` and is undone; set a shorter `step` and go on.

    Args:
        taps: Length of the delay line, in samples.
        step: The paper's mu, in 1 / (unit of x)^2. Longer adapts faster and ends noisier.
        linearity: "strict" weighs x, "semi" also x^i, and "wide" all four involutions, as in (23).
        coefficients: (alpha, beta, gamma, delta). The default is iQLMS.
        leakage: The share of each weight that is lost per update. More bounds drift and adds bias.
        initial_weights: Shaped like `weights`. Zero by default.
    """

    MAX_REGRESSOR = 65_536

    def __init__(
        self,
        taps: int = 4,
        step: float = 0.01,
        linearity: str = "strict",
        *,
        coefficients: Sequence[float] = TABLE_1["IQLMS"],
        leakage: float = 0.0,
        initial_weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(taps, linearity, leakage, initial_weights)
        numbers = as_floats(coefficients, "coefficients")
        if numbers.shape != (4,) or not np.isfinite(numbers).all():
            raise InputError(f"coefficients must be (alpha, beta, gamma, delta), not {coefficients!r}")
        self.coefficients = tuple(numbers.tolist())
        self._real_form = linearity == "wide" and len(set(self.coefficients)) == 1
        self.step = step

    @property
    def step(self) -> float:
        """The step mu. It may be changed between calls."""
        return self._step

    @step.setter
    def step(self, value: float) -> None:
        self._step = real_number(value, "step", above=True)
        self.set_state(self.get_state())

    def _allocate(self, line: Array, stored: Array, sensors: int) -> None:
        # In real form the four involutions add up to one step of 4 alpha mu: 3 mu for iQLMS.
        real_step = self.step * (4 * self.coefficients[0] if self._real_form else 1)
        rule = _rule_table(self.coefficients, 0 if self._real_form else self._involutions)
        tally = self._arrays["tally"] = np.zeros(ENERGY + 4 * len(stored))
        tally[ENERGY::4] = np.square(stored).sum(axis=(1, 2)) / self.step
        self._kernel = run_lms
        settings = self.taps, real_step, 1 - self.leakage
        self._arguments = line, np.zeros(BATCH), tally, stored, rule, *settings

    def _explain(self, row: int, x: Array) -> Exception:
        safe = largest_safe_step(x, self.taps, self.linearity)
        if len(x) < self.taps:  # too few samples for a whole regressor
            safe *= len(x) / self.taps
        advice = min(safe * 0.75 / max(map(abs, self.coefficients)), self.step) / 2
        digit = 10 ** math.floor(math.log10(advice)) if advice else 1
        advice = float(f"{advice // digit * digit:.1g}")
        caveat = "" if safe < self.step else " This rule can diverge at any step; IQLMS cannot."
        return DivergenceError(
            f"{type(self).__name__} diverged at sample {row} of this call with step={self.step:g}. "
            f"Set step={advice:g}, which is stable for this input, or use NQLMS, which needs no step.{caveat}",
            sample=row,
            stable_step=advice,
        )

    def _recover(self, error: BaseException) -> None:
        """Start afresh if the weights were on their way out even before the call."""
        if isinstance(error, DivergenceError) and self._shapes:
            stable_size = self.step * self._arrays["tally"][ENERGY:].reshape(-1, 4).sum(axis=1)  # see RUNAWAY
            if not (np.square(self._stored).sum(axis=(1, 2)) <= 10 * stable_size).all():
                self.reset()


class _Preset(GenericQLMS):
    ROW: ClassVar[tuple[float, ...]]

    def __init__(
        self,
        taps: int = 4,
        step: float = 0.01,
        linearity: str = "strict",
        *,
        leakage: float = 0.0,
        initial_weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(taps, step, linearity, coefficients=self.ROW, leakage=leakage, initial_weights=initial_weights)


class QLMS(_Preset):
    """(24): dw = mu (e x* / 2 - x* e* / 4). Biased unless the system is linear in the model's sense."""

    ROW = TABLE_1["QLMS"]


class HRQLMS(_Preset):
    """(25): dw = mu (e x* / 2 - x e* / 4), which is iQLMS with a third of its real part."""

    ROW = TABLE_1["HRQLMS"]


class IQLMS(_Preset):
    """(26): dw = 3 mu e x* / 4, the fastest of the three to converge. It is (22) with conjugated weights."""

    ROW = TABLE_1["IQLMS"]
