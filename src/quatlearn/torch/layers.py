"""Quaternion layers as PyTorch modules. Tensors are (..., features, 4)."""

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from quatlearn._core.checks import whole_number
from quatlearn.algebra import CONJUGATE_SIGNS
from quatlearn.errors import InputError
from quatlearn.linearity import BASIS, INVOLUTIONS, involution_count
from quatlearn.networks.activations import ACTIVATIONS
from quatlearn.torch.calculus import multiply

if TYPE_CHECKING:
    from quatlearn.networks import QuaternionMLP


class QuaternionLinear(nn.Module):
    """y = W x + b, run as one real matrix product. At the start, y has the variance of a white x.

    Args:
        in_features: Quaternions in.
        out_features: Quaternions out.
        linearity: "strict", "semi" or "wide": 4, 8 or 16 real weights a connection.
        bias: Whether to add b, which starts at zero.
        generator: Draws the first weights. By default PyTorch's global one, so `torch.manual_seed` works.
        **factory: `device` and `dtype`.

    Attributes:
        weight: (out_features, in_features, involutions, 4).
    """

    basis: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        linearity: str = "strict",
        bias: bool = True,
        generator: torch.Generator | None = None,
        **factory: Any,
    ) -> None:
        super().__init__()
        self.in_features = whole_number(in_features, "in_features")
        self.out_features = whole_number(out_features, "out_features")
        self.linearity, involutions = linearity, involution_count(linearity)
        self.weight = nn.Parameter(torch.empty(out_features, in_features, involutions, 4, **factory))
        self.bias = nn.Parameter(torch.empty(out_features, 4, **factory)) if bias else None
        self.register_buffer("basis", self.weight.new_tensor(BASIS[:involutions]), persistent=False)
        self.reset_parameters(generator)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        # Each output component sums one term for every real weight of its unit.
        nn.init.normal_(self.weight, std=1 / math.sqrt(self.weight[0].numel()), generator=generator)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def real_blocks(self) -> Tensor:
        """The real matrices (out_features, in_features, 4, 4) of the connections."""
        return torch.tensordot(self.weight, self.basis, dims=2)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-2:] != (self.in_features, 4):
            raise InputError(f"x must be shaped (..., {self.in_features}, 4), not {tuple(x.shape)}")
        matrix = self.real_blocks().transpose(1, 2).reshape(4 * self.out_features, -1)
        y = nn.functional.linear(x.flatten(-2), matrix).unflatten(-1, (self.out_features, 4))
        return y if self.bias is None else y + self.bias

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, linearity={self.linearity!r}, bias={self.bias is not None}"


class _GeometricLinear(QuaternionLinear):
    """The connections are x -> w x w* / |w|."""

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
        self.activations = nn.ModuleList(getattr(nn, ACTIVATIONS[name])() for name in architecture.activations[1:])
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
        quaternions = nn.functional.pad(x.to(self.centre.dtype), (4 - x.shape[-1], 0)).reshape(len(x), -1, 4)
        inputs, outputs = math.prod(self.input_shape[:-1]), math.prod(self.target_shape[:-1])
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
