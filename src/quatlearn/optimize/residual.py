"""Least squares for a user's own function of quaternions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, as_quaternions
from quatlearn._core.memory import check_solver_memory
from quatlearn.errors import InputError
from quatlearn.linalg import real_form
from quatlearn.optimize.loop import Fit, Iteration, minimize
from quatlearn.optimize.quadratic import DualModel, GramModel, Slope

_STEP = np.finfo(float).eps ** (1 / 3)  # balances rounding against truncation in a central difference


@dataclass
class _FunctionProblem:
    function: Callable[[Array], ArrayLike]
    jac: Callable[[Array], ArrayLike] | None
    shape: tuple[int, ...]
    size: float = 0.0  # of the largest quaternion so far, which keeps differences sound near zero

    def residual(self, x: Array) -> Array:
        return as_floats(self.function(x.reshape(self.shape).copy()), "the residual").flatten()

    def cost(self, x: Array) -> float:
        with np.errstate(over="ignore"):
            return float(np.square(self.residual(x)).sum() / 2)

    def model(self, x: Array, damping: float | None) -> Slope:
        residual = self.residual(x)
        jacobian = self._given(x, len(residual)) if self.jac else self._differences(x)
        descent = -jacobian.T @ residual
        if damping is None:
            return Slope(descent)
        if len(residual) < len(x):
            return DualModel(descent, jacobian, residual)
        return GramModel(descent, jacobian.T @ jacobian)

    def _differences(self, x: Array) -> Array:
        lengths = np.linalg.norm(x.reshape(-1, 4), axis=1).repeat(4)
        self.size = max(self.size, lengths.max())
        steps = _STEP * np.maximum(lengths, 1e-3 * self.size) if self.size else np.full(len(x), _STEP)
        columns = []
        for index, step in enumerate(steps):
            shift = np.eye(1, len(x), index)[0] * step
            columns.append((self.residual(x + shift) - self.residual(x - shift)) / (2 * step))
        return np.array(columns).T

    def _given(self, x: Array, rows: int) -> Array:
        assert self.jac
        jacobian = as_floats(self.jac(x.reshape(self.shape).copy()), "the Jacobian")
        if jacobian.shape == (rows, len(x)):
            return jacobian
        if jacobian.size == rows * len(x) and jacobian.shape[0] == 4 == jacobian.shape[-1] and rows % 4 == 0:
            return real_form(*jacobian.reshape(4, rows // 4, -1, 4))
        raise InputError(
            f"jac must return the four GHR Jacobians (4, {rows // 4}, {len(x) // 4}, 4) or the real "
            f"Jacobian ({rows}, {len(x)}), not an array shaped {jacobian.shape}"
        )


def least_squares(
    residual: Callable[[Array], ArrayLike],
    q0: ArrayLike,
    solver: str = "lm",
    jac: Callable[[Array], ArrayLike] | None = None,
    *,
    max_iter: int | None = None,
    tol: float = 1e-15,
    damping: float | None = None,
    step_length: float | None = None,
    callback: Callable[[Array, Iteration], Any] | None = None,
) -> Fit:
    """Find the quaternions q that minimise sum |residual(q)|^2 / 2.

    Args:
        residual: Takes an array shaped like `q0`, and returns quaternions or real numbers in any shape.
        q0: The start, shaped (..., 4).
        solver: "lm" is Levenberg-Marquardt, Xu (47), and "gn" Gauss-Newton (27). "lm-approx" (48) and
            "gn-approx" (32) keep only H11. "gd" is gradient descent (13).
        jac: The residual's derivative: the four GHR Jacobians (4, m, p, 4), as `calculus.jacobians`
            gives them, or the real Jacobian (4m, 4p). By default, central differences.
        max_iter: The most steps. By default 500 for the exact solvers, 5,000 for the approximated ones
            and 50,000 for "gd".
        tol: Stop when the step or the change in cost is this small, relative to q or to the cost.
        damping: The first b of the "lm" solvers. By default a thousandth of the largest curvature.
        step_length: Take every step at this length, with the damping fixed. 1 gives (38) and (49) as
            printed, which can diverge. By default a step is shortened until the cost falls.
        callback: Called with q and an `Iteration` after each step. A true result stops the loop.
    """
    start = as_quaternions(q0, "q0")
    if not start.size or not np.isfinite(start).all():
        raise InputError("q0 must hold at least one quaternion, and no NaN or infinity")
    problem = _FunctionProblem(residual, jac, start.shape)
    rows = len(problem.residual(start.ravel()))
    check_solver_memory(start.size, rows, solver, extra=16 * rows * start.size)
    fit = minimize(
        problem,
        start.ravel(),
        solver,
        max_iter=max_iter,
        tol=tol,
        damping=damping,
        step_length=step_length,
        callback=callback and (lambda x, iteration: callback(x.reshape(start.shape), iteration)),
    )
    return replace(fit, x=fit.x.reshape(start.shape))
