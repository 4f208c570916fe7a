"""The filters of Jahanchahi 2012, one quaternion product at a time."""

import numpy as np

from tests.reference.quaternion import ONE, UNITS, conj, mul, rot

UPDATES = {
    "QLMS": lambda e, x: mul(e, conj(x)) / 2 - mul(conj(x), conj(e)) / 4,  # (24)
    "HRQLMS": lambda e, x: mul(e, conj(x)) / 2 - mul(x, conj(e)) / 4,  # (25)
    "IQLMS": lambda e, x: 0.75 * mul(e, conj(x)),  # (26)
}


def generic_update(alpha, beta, gamma, delta):
    """(27)."""

    def update(e, x):
        with_real, with_imaginary = mul(e, x * ONE), mul(e, x * (1 - ONE))
        real = (alpha * with_real - beta * with_imaginary) * ONE
        return real + (gamma * with_real - delta * with_imaginary) * (1 - ONE)

    return update


def regressors(x, taps, linearity):
    """(n, involutions x taps x sensors, 4), newest tap first, with zeros before the start."""
    padded = np.concatenate([np.zeros((taps - 1, *x.shape[1:])), x])
    windows = np.array([padded[t : t + taps][::-1].reshape(-1, 4) for t in range(len(x))])
    units = UNITS[: {"strict": 1, "semi": 2, "wide": 4}[linearity]]
    return np.concatenate([rot(windows, unit) for unit in units], axis=1)


def lms(update, inputs, d, mu):
    """y = w^T x. Returns the a priori errors and the last weights."""
    w, errors = np.zeros(inputs.shape[1:]), []
    for x, target in zip(inputs, d, strict=True):
        errors.append(target - mul(w, x).sum(axis=0))
        w = w + mu * update(errors[-1], x)
    return np.array(errors), w


def hermitian_iqlms(inputs, d, mu):
    """(22), and (23) on augmented inputs: y = w^H x."""
    w, errors = np.zeros(inputs.shape[1:]), []
    for x, target in zip(inputs, d, strict=True):
        errors.append(target - mul(conj(w), x).sum(axis=0))
        w = w + 0.75 * mu * mul(x, conj(errors[-1]))
    return np.array(errors), w


def weighted_least_squares(inputs, d, weights):
    """The w that minimises sum weights |d - w^T x|^2, one real unknown at a time."""
    columns = [mul(unit, inputs[:, tap]) for tap in range(inputs.shape[1]) for unit in UNITS]
    root = np.sqrt(weights)[:, None]
    design = np.array([(root * column).ravel() for column in columns]).T
    return np.linalg.lstsq(design, (root * d).ravel())[0].reshape(-1, 4)
