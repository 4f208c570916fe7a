"""A network's shape, where each weight lies in the parameter vector, and its passes in real form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quatlearn._core.checks import Array
from quatlearn.algebra import conjugate, left_matrix, norm, right_matrix
from quatlearn.linearity import BASIS, to_blocks
from quatlearn.networks.activations import activate, kind_of, slope


class Link(NamedTuple):
    """The weights (units, inputs, involutions, 4) from one layer to a later one. Layer 0 is the input."""

    source: int
    target: int
    inputs: int
    units: int
    involutions: int
    start: int  # in the parameter vector
    has_bias: bool

    @property
    def weights(self) -> slice:
        return slice(self.start, self.start + 4 * self.units * self.inputs * self.involutions)

    @property
    def bias(self) -> slice:
        return slice(self.weights.stop, self.weights.stop + 4 * self.units * self.has_bias)

    def weights_in(self, parameters: Array) -> Array:
        return parameters[self.weights].reshape(self.units, self.inputs, self.involutions, 4)


@dataclass(frozen=True)
class Architecture:
    """The parameters run V, a, W, b as in Xu (8), layer by layer, and end with the linear path."""

    sizes: tuple[int, ...]  # quaternions in each layer, from the input to the output
    involutions: int
    path_involutions: int  # of the linear path from input to output; 0 for none
    activation: str
    output_activation: str
    geometric: bool

    @cached_property
    def links(self) -> list[Link]:
        last = len(self.sizes) - 1
        ends = [(layer, layer + 1, self.involutions, True) for layer in range(last)]
        ends += [(0, last, self.path_involutions, False)] if self.path_involutions else []
        links: list[Link] = []
        for source, target, involutions, has_bias in ends:
            start = links[-1].bias.stop if links else 0
            links.append(Link(source, target, self.sizes[source], self.sizes[target], involutions, start, has_bias))
        return links

    @property
    def size(self) -> int:
        """The number of real parameters."""
        return self.links[-1].bias.stop

    @property
    def activations(self) -> list[str]:
        """One for each layer."""
        return ["identity", *[self.activation] * (len(self.sizes) - 2), self.output_activation]

    def random_parameters(self, generator: np.random.Generator) -> Array:
        """Weights that give each unit a sum of about half the spread of its inputs; the rest is zero."""
        parameters = np.zeros(self.size)
        for link in self.links[: len(self.sizes) - 1]:
            spread = 0.5 / math.sqrt(4 * link.inputs * link.involutions)
            weights = parameters[link.weights]
            weights[:] = generator.normal(0, spread, len(weights))
            if link.target < len(self.sizes) - 1:  # with no bias, odd activations would start as odd functions
                parameters[link.bias] = generator.normal(0, 0.25, 4 * link.units)
        return parameters


class RealNetwork:
    """The real network with tied weights that a quaternion network is. Layers are (4 units, samples)."""

    def __init__(self, architecture: Architecture, parameters: Array) -> None:
        self.architecture, self.parameters = architecture, parameters
        self.matrices = [self._matrix(link) for link in architecture.links]

    def _matrix(self, link: Link) -> Array:
        weights = link.weights_in(self.parameters)
        if self.architecture.geometric:  # x -> w x w* / |w|
            w = weights[:, :, 0]
            blocks = left_matrix(w) @ right_matrix(conjugate(w)) / norm(w)[..., None, None]
        else:
            blocks = to_blocks(weights)
        return blocks.swapaxes(1, 2).reshape(4 * link.units, 4 * link.inputs)

    def forward(self, x: Array) -> list[Array]:
        """Every layer's output, the input first."""
        layers = [x]
        for target, activation in enumerate(self.architecture.activations[1:], 1):
            link = self.architecture.links[target - 1]
            sums = self.matrices[target - 1] @ layers[-1]
            sums += self.parameters[link.bias, None]
            if self.architecture.path_involutions and target == len(self.architecture.sizes) - 1:
                sums += self.matrices[-1] @ x
            layers.append(activate(kind_of(activation), sums))
        return layers

    def backward(self, layers: list[Array], seed: Array) -> dict[int, Array]:
        """For each layer but the input, the derivative of seed . output by the units' sums.

        `seed` is (..., 4 outputs, samples), so that several seeds can go back together.
        """
        deltas, passed = {}, seed
        for layer in range(len(layers) - 1, 0, -1):
            deltas[layer] = passed * slope(kind_of(self.architecture.activations[layer]), layers[layer])
            if layer > 1:
                passed = self.matrices[layer - 1].T.astype(seed.dtype, copy=False) @ deltas[layer]
        return deltas

    def descent(self, layers: list[Array], error: Array) -> Array:
        """Xu (13), (16) and (17) for the error d - g, summed over the samples: minus the real gradient."""
        deltas, descent = self.backward(layers, error), np.empty(self.architecture.size)
        for link in self.architecture.links:
            delta = deltas[link.target]
            blocks = (delta @ layers[link.source].T).reshape(link.units, 4, link.inputs, 4).swapaxes(1, 2)
            descent[link.weights] = (blocks.reshape(-1, 16) @ BASIS[: link.involutions].reshape(-1, 16).T).ravel()
            if link.has_bias:
                descent[link.bias] = delta.sum(axis=1)
        return descent
