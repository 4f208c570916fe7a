"""Linear algebra over the quaternions. Matrices are (m, n, 4), and vectors (n, 4)."""

from quatlearn.linalg.decompositions import cholesky, eigh, pinv, qr, svd
from quatlearn.linalg.systems import inv, lstsq, solve
from quatlearn.linalg.widely import augmented_matrix, h11, h11_from_gram, real_form, schur_step, widely_linear_lstsq

__all__ = [
    "augmented_matrix",
    "cholesky",
    "eigh",
    "h11",
    "h11_from_gram",
    "inv",
    "lstsq",
    "pinv",
    "qr",
    "real_form",
    "schur_step",
    "solve",
    "svd",
    "widely_linear_lstsq",
]
