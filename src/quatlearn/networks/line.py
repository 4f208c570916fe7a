"""The linear map that the default network starts from, and then only corrects.

Beyond the range of its data, the network then goes on as that line does. The map is built up in three stages: one real
filter for all axes, a strictly linear one, and a wide one. Each fits what the last left, with a ridge that is
cross-validated on blocks of rows, so that a stage adds only what the data can support.
"""

from collections.abc import Callable

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.rows import Prepared, Terms
from quatlearn.linearity import symmetries

FOLDS = 8
RIDGES = np.append(np.inf, np.logspace(1, -9, 21))  # in the mean power of a regressor; the first wins a tie
EARNED = 0.02  # the share of the error that a stage must remove


def _fold_sums(x: Array, y: Array) -> Terms:
    """For each block of a piece, the products of its rows [x y 1]."""
    blocks = np.array_split(np.vstack([x, y, np.ones(x.shape[1])]), FOLDS, axis=1)
    return (np.array([block @ block.T for block in blocks]),)


def _shared(blocks: Array) -> Array:
    return np.einsum("...icjc,ab->...iajb", blocks, np.eye(4) / 4)


def _strict(blocks: Array) -> Array:
    turns = symmetries("strict")
    return np.einsum("uac,...icjd,ubd->...iajb", turns, blocks, turns, optimize=True) / 4


def _tied(sums: Array, tie: Callable[[Array], Array]) -> Array:
    """Products (..., 4 m, 4 n), averaged over the symmetries that a structure has."""
    return tie(sums.reshape(*sums.shape[:-2], sums.shape[-2] // 4, 4, -1, 4)).reshape(sums.shape)


def fit_line(pieces: Prepared, inputs: int) -> tuple[Array, Array]:
    """The real matrix and the offset, for scaled data with so many columns of input."""
    (held,) = pieces.sum(_fold_sums)
    trained = held.sum(axis=0) - np.concatenate([held, 0 * held[:1]])  # without each fold, and last with all
    means = trained[:, -1, :-1] / np.maximum(trained[:, -1:, -1], 1)
    centred = trained[:, :-1, :-1] - trained[:, -1:, -1:] * means[:, :, None] * means[:, None]
    gram, cross = centred[:, :inputs, :inputs], centred[:, :inputs, inputs:]
    weights, outputs = np.zeros(cross.shape), cross.shape[-1]

    def held_error(candidate: Array) -> float:
        offsets = means[:-1, None, inputs:] - means[:-1, None, :inputs] @ candidate[:-1]
        maps = np.concatenate([-candidate[:-1], np.tile(np.eye(outputs), (FOLDS, 1, 1)), -offsets], axis=1)
        return float(np.sum(maps * (held @ maps)))

    for tie in (_shared, _strict, lambda blocks: blocks):
        values, vectors = np.linalg.eigh(_tied(gram, tie))
        pulls, power = vectors.swapaxes(1, 2) @ _tied(cross - gram @ weights, tie), values[-1].mean() or 1.0
        best = min(
            (weights + vectors @ (pulls / (values[..., None] + ridge * power)) for ridge in RIDGES), key=held_error
        )
        weights = best if held_error(best) < (1 - EARNED) * held_error(weights) else weights
    offset = means[-1, inputs:] - means[-1, :inputs] @ weights[-1]
    return weights[-1].T, offset
