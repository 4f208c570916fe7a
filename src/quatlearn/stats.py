"""Augmented second-order statistics. Data is (n, 4) or (n, length, 4); rows with NaN are left out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_quaternions, as_vectors, widen
from quatlearn.algebra import INVOLUTION_SIGNS
from quatlearn.errors import InputError
from quatlearn.linalg import augmented_matrix
from quatlearn.linearity import from_blocks


class Covariances(NamedTuple):
    """The blocks of Xu (7), each (length, length, 4): E[x x^H], E[x x^iH], E[x x^jH] and E[x x^kH]."""

    R: Array
    P: Array
    S: Array
    T: Array


def augment(x: ArrayLike) -> Array:
    """The augmented vector [x; x^i; x^j; x^k]: (..., length, 4) to (..., 4 length, 4)."""
    vector = np.atleast_2d(as_quaternions(x, "x"))
    return np.concatenate([vector * signs for signs in INVOLUTION_SIGNS], axis=-2)


def _real_covariance(x: ArrayLike, center: bool) -> Array:
    """The covariance of the components, as blocks (length, length, 4, 4)."""
    samples = widen(as_vectors(x, "x"))
    complete = samples[~np.isnan(samples).any(axis=tuple(range(1, samples.ndim)))]
    if not len(complete):
        raise InputError("x has no row without NaN")
    rows = complete.reshape(len(complete), -1)
    if center:
        rows = rows - rows.mean(axis=0)
    length = rows.shape[1] // 4
    return (rows.T @ rows / len(rows)).reshape(length, 4, length, 4).swapaxes(1, 2)


def covariances(x: ArrayLike, center: bool = True) -> Covariances:
    """R, P, S and T as averages over the rows. With `center`, the mean is removed first."""
    return Covariances(*np.moveaxis(4 * from_blocks(_real_covariance(x, center), "wide"), -2, 0))


def augmented_covariance(x: ArrayLike, center: bool = True) -> Array:
    """Xu (7): the covariance (4 length, 4 length, 4) of the augmented vector."""
    return augmented_matrix(*covariances(x, center))


def improperness(x: ArrayLike) -> float:
    """(|P|^2 + |S|^2 + |T|^2) / (3 |R|^2): 0 for a proper signal, 1 for one that moves along a line.

    A strictly linear model sees only R, so the higher this is, the more a widely linear one can add.
    Three-dimensional data scores at least 1/9, since its real part is silent.
    """
    blocks = np.array(covariances(x))
    size = np.abs(blocks).max()
    if not size:
        return 0.0
    powers = np.square(blocks / size).sum(axis=(1, 2, 3))
    return float(powers[1:].sum() / (3 * powers[0]))
