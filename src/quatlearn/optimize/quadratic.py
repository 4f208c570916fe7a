"""A least-squares cost near one point, and the steps that follow from it.

With J the real Jacobian of the residual e, G = J'J and the descent direction is r = -J'e. Xu's exact
step (47) with damping b solves (G + b I) dq = r. The approximated step (48) has H11 in the place of G.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, pinvh

from quatlearn._core.checks import Array
from quatlearn.algebra import complex_matrix
from quatlearn.linalg import h11_from_gram

_RANK_TOLERANCE = 1e-13


def _solve(matrix: Array, damping: float, right: Array) -> Array:
    """(matrix + damping I)^-1 right, for a positive semidefinite matrix. Undamped, it may be singular."""
    if damping:
        damped = matrix.copy()
        damped.flat[:: len(damped) + 1] += damping
        return cho_solve((np.linalg.cholesky(damped).conj().T, False), right, check_finite=False)
    # With a unit diagonal, the decision on the rank does not depend on the parameters' units.
    scale = np.sqrt(matrix.diagonal().real)
    scale[scale == 0] = 1
    inverse = pinvh(matrix / np.outer(scale, scale), rtol=_RANK_TOLERANCE, check_finite=False)
    return inverse @ (right / scale) / scale


@dataclass
class Slope:
    """The first-order model: all that gradient descent needs."""

    descent: Array


@dataclass
class GramModel(Slope):
    """The Gauss-Newton model as G and r, which are sums over rows and so never need the whole of J."""

    gram: Array

    @property
    def scale(self) -> float:
        """The largest curvature along a parameter."""
        return float(self.gram.diagonal().max())

    def curvature(self, step: Array) -> float:
        return float(step @ self.gram @ step)

    def exact_step(self, damping: float) -> Array:
        """Xu (27) without damping, (47) with it."""
        return _solve(self.gram, damping, self.descent)

    def approximate_step(self, damping: float) -> Array:
        """Xu (32) without damping, (48) with it, as a complex system of half the size."""
        r = self.descent.reshape(-1, 4).T
        solution = _solve(self._h11, damping, np.concatenate([r[0] + 1j * r[1], r[2] - 1j * r[3]]))
        s, t = np.split(solution, 2)
        return np.stack([s.real, s.imag, t.real, -t.imag], axis=1).ravel()

    @cached_property
    def _h11(self) -> Array:
        return complex_matrix(h11_from_gram(self.gram))


@dataclass
class DualModel(Slope):
    """The same model as J itself, for fewer residuals than parameters. It factorises J J', not J'J.

    `decay` adds decay |x|^2 / 2 to the cost, and is already part of `descent`.
    """

    jacobian: Array
    residual: Array
    decay: float = 0.0

    @property
    def scale(self) -> float:
        return float(np.einsum("ij,ij->j", self.jacobian, self.jacobian).max()) + self.decay

    def curvature(self, step: Array) -> float:
        return float(np.square(self.jacobian @ step).sum() + self.decay * step @ step)

    def exact_step(self, damping: float) -> Array:
        # Woodbury's identity, arranged so that nothing cancels when the damping is small.
        total = damping + self.decay
        pull = (self.descent + self.jacobian.T @ self.residual) / total if self.decay else 0 * self.descent
        return pull - self.jacobian.T @ _solve(self._outer, total, self.residual + self.jacobian @ pull)

    def approximate_step(self, damping: float) -> Array:
        return self._primal.approximate_step(damping)

    @cached_property
    def _outer(self) -> Array:
        return self.jacobian @ self.jacobian.T

    @cached_property
    def _primal(self) -> GramModel:
        gram = self.jacobian.T @ self.jacobian
        gram.flat[:: len(gram) + 1] += self.decay
        return GramModel(self.descent, gram)
