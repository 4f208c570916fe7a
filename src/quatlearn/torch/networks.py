"""A fitted `QuaternionMLP` as a PyTorch module."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from quatlearn.algebra import CONJUGATE_SIGNS
from quatlearn.errors import InputError
from quatlearn.linearity import INVOLUTIONS
from quatlearn.networks.activations import ACTIVATIONS, Activation
from quatlearn.torch.calculus import multiply
from quatlearn.torch.linear import QuaternionLinear

if TYPE_CHECKING:
    from quatlearn.networks import QuaternionMLP


class _Function(nn.Module):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function
        try:
            function(torch.ones(1, 4, requires_grad=True))
        except (TypeError, RuntimeError) as error:
            raise InputError(f"to_module needs an activation that also works on tensors: {error}") from error

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def _module_of(activation: Activation) -> nn.Module:
    return getattr(nn, ACTIVATIONS[activation])() if isinstance(activation, str) else _Function(activation)


class _GeometricLinear(QuaternionLinear):
    """The connections are x -> w x w* / |w|."""

    def forward(self, x: Tensor) -> Tensor:
        return self._by_matrix(x, self.real_blocks())

    def real_blocks(self) -> Tensor:
        w = self.weight
        images = multiply(multiply(w, torch.eye(4).to(w)), w * w.new_tensor(CONJUGATE_SIGNS))
        return (images / w.norm(dim=-1, keepdim=True)).transpose(-1, -2)


class _Network(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, net: "QuaternionMLP") -> None:
        super().__init__()
        architecture, parameters = net.architecture_, torch.tensor(net.parameters_.ravel())
        self.input_shape, self.target_shape = net.input_shape_, net.target_shape_
        for name, values in net.scaling_._asdict().items():
            self.register_buffer(name, torch.tensor(values).reshape(-1, 4))
        self.activations = nn.ModuleList(map(_module_of, architecture.activations[1:]))
        self.layers = nn.ModuleList()  # the linear path, if there is one, comes last
        kind = _GeometricLinear if architecture.geometric else QuaternionLinear
        linearities = {count: name for name, count in INVOLUTIONS.items()}
        for link in architecture.links:
            layer = kind(
                link.inputs,
                link.units,
                linearities[link.involutions],
                link.has_bias,
                torch.Generator(),
                dtype=torch.float64,
            )
            nn.utils.vector_to_parameters(parameters[link.start : link.bias.stop].clone(), layer.parameters())
            self.layers.append(layer)

    def forward(self, x: Tensor) -> Tensor:
        inputs, outputs = math.prod(self.input_shape[:-1]), math.prod(self.target_shape[:-1])
        quaternions = nn.functional.pad(x.to(self.centre.dtype), (4 - x.shape[-1], 0)).reshape(len(x), inputs, 4)
        values = scaled = (quaternions - self.centre[:inputs]) / self.spread[:inputs]
        for depth, (layer, activation) in enumerate(zip(self.layers, self.activations, strict=False), 1):
            sums = layer(values)
            if len(self.layers) > depth == len(self.activations):
                sums = sums + self.layers[-1](scaled)
            values = activation(sums)
        restored = values * self.spread[-outputs:] + self.centre[-outputs:]
        return restored[..., -self.target_shape[-1] :].reshape(len(x), *self.target_shape)


def to_module(net: "QuaternionMLP") -> nn.Module:
    """A float64 module that computes what the fitted `net` predicts, its scaling included."""
    if not net.__sklearn_is_fitted__():
        raise InputError("to_module needs a fitted network; call fit first")
    return _Network(net)
