"""The split activations, once for NumPy's arrays and for the numbers of a kernel."""

from typing import Any

import numpy as np

from quatlearn._core.compiling import inlined

# Each with the name of the module that is its equal in `torch.nn`.
ACTIVATIONS = {"identity": "Identity", "tanh": "Tanh", "logistic": "Sigmoid", "relu": "ReLU"}
IDENTITY, TANH, LOGISTIC, RELU = range(4)


def kind_of(name: str) -> int:
    return list(ACTIVATIONS).index(name)


@inlined
def activate(kind: int, sums: Any) -> Any:
    if kind == TANH:
        return np.tanh(sums)
    if kind == LOGISTIC:
        return 0.5 + 0.5 * np.tanh(sums / 2)
    return np.maximum(sums, 0.0) if kind == RELU else sums


@inlined
def slope(kind: int, output: Any) -> Any:
    """The derivative, in terms of the activation's output."""
    if kind == TANH:
        return 1 - output * output
    if kind == LOGISTIC:
        return output * (1 - output)
    return np.sign(output) if kind == RELU else 0 * output + 1
