"""Training a network as a least-squares problem whose terms are sums over pieces of the data."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.rows import Rows, Terms
from quatlearn.networks.architecture import Architecture, RealNetwork
from quatlearn.networks.jacobian import transposed_jacobian
from quatlearn.optimize import DualModel, GramModel, Slope

# Rounding to float32 moves G's eigenvalues by about 1e-8 of its largest entry.
_SINGLE_PRECISION_DAMPING = 3e-8


class Scaling(NamedTuple):
    """The network sees (value - centre) / spread. Each array has X's columns and then y's."""

    centre: Array
    spread: Array

    def inputs(self, x: Array) -> Array:
        """Scaled, and with the samples along the last axis."""
        return np.ascontiguousarray(((x - self.centre[: x.shape[1]]) / self.spread[: x.shape[1]]).T)

    def targets(self, y: Array) -> Array:
        return ((y - self.centre[-y.shape[1] :]) / self.spread[-y.shape[1] :]).T

    def restore(self, output: Array) -> Array:
        return output.T * self.spread[-len(output) :] + self.centre[-len(output) :]


def _errors(network: RealNetwork, scaling: Scaling, x: Array, y: Array) -> tuple[list[Array], Array]:
    layers = network.forward(scaling.inputs(x))
    return layers, scaling.targets(y) - layers[-1]


def _cost_terms(network: RealNetwork, scaling: Scaling, x: Array, y: Array) -> Terms:
    with np.errstate(over="ignore", invalid="ignore"):  # a step that is far too long is simply refused
        return np.square(_errors(network, scaling, x, y)[1]).sum() / 2, len(x)


def _gram_terms(network: RealNetwork, scaling: Scaling, dtype: type, x: Array, y: Array) -> Terms:
    layers, error = _errors(network, scaling, x, y)
    jacobian = transposed_jacobian(network, layers, dtype)
    return network.descent(layers, error), jacobian @ jacobian.T


def _dual_terms(network: RealNetwork, scaling: Scaling, x: Array, y: Array) -> Terms:
    layers, error = _errors(network, scaling, x, y)
    return [transposed_jacobian(network, layers).T], [-error.ravel()]  # adding lists joins them


@dataclass
class NetworkProblem:
    """The cost is (sum |d - g|^2 + decay |parameters|^2) / 2, on the scaled data."""

    architecture: Architecture
    scaling: Scaling
    rows: Rows
    decay: float = 0.0
    mixed_precision: bool = True
    count: int = 0  # of the complete rows, known after the first `cost`
    _scale: float = 0.0

    def cost(self, x: Array) -> float:
        squares, self.count = self.rows.sum(partial(_cost_terms, RealNetwork(self.architecture, x), self.scaling))
        return float(squares + self.decay * (x @ x) / 2)

    def model(self, x: Array, damping: float | None) -> Slope:
        network = RealNetwork(self.architecture, x)
        if 4 * self.architecture.sizes[-1] * self.count < len(x):
            jacobian, residual = map(np.concatenate, self.rows.sum(partial(_dual_terms, network, self.scaling)))
            return DualModel(-jacobian.T @ residual - self.decay * x, jacobian, residual, self.decay)
        # G only shapes the step. The gradient, which decides where the steps end, is always float64.
        single = self.mixed_precision and (damping or 0) + self.decay > _SINGLE_PRECISION_DAMPING * self._scale
        terms = partial(_gram_terms, network, self.scaling, np.float32 if single else np.float64)
        descent, gram = self.rows.sum(terms)
        gram = gram.astype(np.float64, copy=False)
        gram.flat[:: len(gram) + 1] += self.decay
        model = GramModel(descent - self.decay * x, gram)
        self._scale = model.scale
        return model
