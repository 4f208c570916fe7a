"""Constant tables as tensors. Buffers would be lost on the meta device, and saved with every model."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from quatlearn.algebra.matrices import EIGHT_BACK, EIGHT_LEFT, EIGHT_RIGHT
from quatlearn.linearity import BASIS

_TABLES = {
    "weights": lambda involutions: BASIS[:involutions].reshape(-1, 16),  # from a connection's weights to its block
    "inputs": lambda involutions: BASIS[:involutions].reshape(-1, 4).T,  # from x to what each weight multiplies
    "eight": lambda _: np.stack([EIGHT_LEFT, EIGHT_RIGHT, EIGHT_BACK]),
}


@cache
def table(name: str, involutions: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # one that was made in inference could never be trained through
        return torch.tensor(np.ascontiguousarray(_TABLES[name](involutions)), dtype=dtype, device=device)


def real_blocks(weight: Tensor) -> Tensor:
    """From weights (..., involutions, 4) to the real matrices (..., 4, 4) of their connections."""
    *connections, involutions, _ = weight.shape
    blocks = weight.reshape(-1, 4 * involutions).mm(table("weights", involutions, weight.dtype, weight.device))
    return blocks.view(*connections, 4, 4)
