"""Each decomposition against its definition, in the literal product, and against the real form's values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import quatlearn as ql
from quatlearn import linalg
from tests.reference.quaternion import ONE, conj, dot

SPECTRA = {
    "distinct": lambda k: np.arange(k, 0.0, -1),
    "all equal": np.ones,
    "repeated": lambda k: 3.0 - 3 * np.arange(k) // k,
    "nearly repeated": lambda k: 2 - np.cumsum(10.0 ** -(np.arange(k) * 3 % 16)),
    "deficient": lambda k: np.arange(k, 0.0, -1) * (np.arange(k) < k // 2),
    "graded": lambda k: np.logspace(0, -17, k),
    "zero": np.zeros,
}
every_spectrum = pytest.mark.parametrize("spectrum", SPECTRA)
every_shape = pytest.mark.parametrize("shape", [(1, 1), (7, 7), (12, 5), (4, 9)])


def adjoint(a):
    return conj(a).swapaxes(0, 1)


def identity(size):
    return np.eye(size)[..., None] * ONE


def unitary(rng, size):
    """A product of reflections."""
    result = identity(size)
    for mirror in rng.normal(size=(size + 1, size, 1, 4)):
        result = result - 2 * dot(mirror, dot(adjoint(mirror), result)) / np.square(mirror).sum()
    return result


def with_values(rng, shape, values):
    left, right = (unitary(rng, size)[:, : len(values)] for size in shape)
    return dot(left * values[:, None], adjoint(right))


def assert_orthonormal(columns):
    assert_allclose(dot(adjoint(columns), columns), identity(columns.shape[1]), atol=2e-13)


@every_spectrum
@every_shape
@pytest.mark.parametrize("unit", [1, 1e-140, 1e140])
def test_svd_and_qr(rng, spectrum, shape, unit):
    values = SPECTRA[spectrum](min(shape))
    a = with_values(rng, shape, values)
    U, s, Vh = linalg.svd(unit * a)
    assert_allclose(s / unit, values, atol=1e-13)
    assert_allclose(dot(U * s[:, None] / unit, Vh), a, atol=1e-12)
    Q, R = linalg.qr(unit * a)
    assert_allclose(dot(Q, R) / unit, a, atol=1e-12)
    assert not np.tril(np.abs(R).sum(axis=-1), -1).any()
    assert not R.diagonal()[1:].any() and (R.diagonal()[0] >= 0).all()
    for columns in (U, adjoint(Vh), Q):
        assert_orthonormal(columns)


@every_spectrum
@pytest.mark.parametrize("shift", [0, 1])
def test_eigh(rng, spectrum, shift):
    values, vectors = SPECTRA[spectrum](8) - shift, unitary(rng, 8)
    a = dot(vectors * values[:, None], adjoint(vectors))
    w, V = linalg.eigh(a)
    assert_allclose(w, values[::-1], atol=1e-13)
    assert_allclose(dot(a, V), V * w[:, None], atol=1e-12)
    assert_orthonormal(V)


@pytest.mark.parametrize("seed", range(30))
def test_sparse_whole_numbers_with_copied_columns(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 7, 2)
    a = (rng.integers(-1, 2, (rows, columns, 4)) * (rng.random((rows, columns, 4)) < 0.2))[
        :, rng.integers(0, columns, columns)
    ]
    (U, s, Vh), (Q, R) = linalg.svd(a), linalg.qr(a)
    assert_allclose(s, np.linalg.svd(linalg.real_form(a), compute_uv=False)[::4], atol=1e-13)
    assert_allclose([dot(U * s[:, None], Vh), dot(Q, R)], [a, a], atol=1e-12)
    for own in (U, adjoint(Vh), Q):
        assert_orthonormal(own)


@pytest.mark.parametrize("spectrum", ["distinct", "all equal", "deficient", "zero"])
@every_shape
def test_pinv_is_that_of_the_real_form(rng, spectrum, shape):
    a = with_values(rng, shape, SPECTRA[spectrum](min(shape)))
    assert_allclose(linalg.real_form(linalg.pinv(a)), np.linalg.pinv(linalg.real_form(a), 1e-10), atol=1e-12)


def test_cholesky_and_inv(rng):
    b = rng.normal(size=(6, 9, 4))
    a = dot(b, adjoint(b))
    lower = linalg.cholesky(a)
    assert_allclose(linalg.real_form(lower), np.linalg.cholesky(linalg.real_form(a)), atol=1e-12)
    assert_allclose(dot(linalg.inv(b[:, :6]), b[:, :6]), identity(6), atol=1e-12)


@pytest.mark.parametrize(
    ("function", "matrix", "cause"),
    [
        (linalg.cholesky, -identity(3), "positive definite"),
        (linalg.eigh, np.ones((3, 3, 4)), "Hermitian"),
        (linalg.inv, np.ones((3, 3, 4)), "singular"),
        (linalg.inv, np.ones((3, 2, 4)), "square"),
        (linalg.svd, np.ones((3, 4)), "a matrix"),
        (linalg.qr, np.full((2, 2, 4), np.nan), "NaN"),
    ],
)
def test_bad_matrices_are_refused(function, matrix, cause):
    with pytest.raises(ql.InputError, match=cause):
        function(matrix)
