"""Linear systems and least squares over the quaternions. Matrices are (m, n, 4), vectors (n, 4)."""

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_quaternions, real_number
from quatlearn.algebra import INVOLUTION_SIGNS, UNITS, real_matrix, right_matrix
from quatlearn.errors import InputError
from quatlearn.linearity import to_blocks

Block = ArrayLike | None


def _finite(values: ArrayLike, name: str) -> Array:
    array = as_quaternions(values, name)
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity; drop those rows first")
    return array


def _blocks(A: ArrayLike, B: Block, C: Block, D: Block) -> Array:
    """The four matrices stacked as (4, m, p, 4), with zeros for None."""
    first = _finite(A, "A")
    others = [np.zeros_like(first) if m is None else _finite(m, n) for m, n in zip((B, C, D), "BCD", strict=True)]
    if first.ndim != 3 or any(other.shape != first.shape for other in others):
        shapes = ", ".join(str(matrix.shape) for matrix in (first, *others))
        raise InputError(f"A, B, C and D must share one shape (m, p, 4), not {shapes}")
    return np.stack([first, *others])


def _real_lstsq(matrix: Array, b: ArrayLike, damping: float = 0.0) -> tuple[Array, int]:
    """Solve in real form, by SVD, for b (m, 4) or (m, k, 4). Also returns the real matrix's rank."""
    right = _finite(b, "b")
    rows, columns = matrix.shape
    if right.ndim not in (2, 3) or 4 * len(right) != rows:
        raise InputError(f"b must be shaped ({rows // 4}, 4) or ({rows // 4}, k, 4), not {right.shape}")
    flat = np.moveaxis(right, -1, 1).reshape(rows, -1)
    if real_number(damping, "damping"):
        matrix = np.vstack([matrix, np.sqrt(damping) * np.eye(columns)])
        flat = np.vstack([flat, np.zeros((columns, flat.shape[1]))])
    solution, _, rank, _ = np.linalg.lstsq(matrix, flat)
    return np.moveaxis(solution.reshape(columns // 4, 4, *right.shape[1:-1]), 1, -1), int(rank)


def solve(A: ArrayLike, b: ArrayLike) -> Array:
    """The q with A q = b, for a square and regular A. `b` is (n, 4) or (n, k, 4)."""
    matrix = _finite(A, "A")
    if matrix.ndim != 3 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"A must be square, (n, n, 4), not {matrix.shape}; lstsq takes any shape")
    # Rows of equal size keep an equation in small units from being mistaken for none.
    sizes = np.abs(matrix).max(axis=(1, 2), initial=np.finfo(float).tiny)
    right = _finite(b, "b")
    right = (right.T / sizes).T if len(right) == len(sizes) else right
    solution, rank = _real_lstsq(real_matrix(matrix / sizes[:, None, None]), right)
    if rank < 4 * len(matrix):
        raise InputError("A is singular; lstsq gives the shortest best solution")
    return solution


def lstsq(A: ArrayLike, b: ArrayLike, damping: float = 0.0) -> Array:
    """The shortest q that minimises |b - A q|^2 + damping |q|^2."""
    return widely_linear_lstsq(A, None, None, None, b, damping)


def widely_linear_lstsq(A: ArrayLike, B: Block, C: Block, D: Block, b: ArrayLike, damping: float = 0.0) -> Array:
    """Xu's Lemma 1: the shortest q that minimises |b - (A q + B q^i + C q^j + D q^k)|^2 + damping |q|^2.

    It is solved by SVD and not by the normal equation (21), so any rank will do.
    """
    return _real_lstsq(real_form(A, B, C, D), b, damping)[0]


def real_form(A: ArrayLike, B: Block = None, C: Block = None, D: Block = None) -> Array:
    """The real (4m, 4p) matrix of q -> A q + B q^i + C q^j + D q^k: J^H Q J / 4 of Xu (24), reordered."""
    blocks = to_blocks(np.moveaxis(_blocks(A, B, C, D), 0, -2))
    return blocks.swapaxes(1, 2).reshape(4 * blocks.shape[0], 4 * blocks.shape[1])


def augmented_matrix(A: ArrayLike, B: Block = None, C: Block = None, D: Block = None) -> Array:
    """Xu's Q of (21) and (28), (4m, 4p, 4): block (r, c) is (A, B, C, D)[r XOR c] under involution r."""
    blocks = _blocks(A, B, C, D)
    return np.vstack([np.hstack([blocks[r ^ c] for c in range(4)]) * INVOLUTION_SIGNS[r] for r in range(4)])


def h11(A: ArrayLike, B: Block = None, C: Block = None, D: Block = None) -> Array:
    """Xu (29): the leading (p, p, 4) block of Q^H Q, for the four Jacobians A, B, C, D."""
    jacobian = real_form(A, B, C, D)
    return h11_from_gram(jacobian.T @ jacobian)


def h11_from_gram(gram: Array) -> Array:
    """H11 from the real G = J'J: each 4 x 4 block's nearest left multiplication."""
    size = len(gram) // 4
    blocks = gram.reshape(size, 4, size, 4)
    return np.mean([blocks[..., c].swapaxes(1, 2) @ turn for c, turn in enumerate(right_matrix(UNITS))], axis=0)
