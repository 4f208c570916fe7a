"""NQLMS on benign data, and the gate, against the same written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import quatlearn as ql
from quatlearn.learners.guard.gate import Gate


def plain_nqlms(x, d, taps, step):
    """Normalised LMS on centred samples, with each channel measured by its running power."""
    weights, levels, told = np.zeros((d.shape[1], taps, x.shape[1])), np.zeros(x.shape[1]), np.inf
    x_mean, d_mean, total = x[taps - 1 :: -1].copy(), d[taps - 1].copy(), 1.0
    for count, t in enumerate(range(taps, len(x)), 1):
        z, target = x[t : t - taps : -1] - x_mean, d[t] - d_mean
        levels += max(1 / count, 0.01) * (z[0] ** 2 - levels)
        told = levels.copy() if np.abs(levels / told - 1).max() > 0.15 else told
        total = 0.99 * total + 1
        x_mean, d_mean = x_mean + z / total, d_mean + target / total
        size = step * (1 - 1 / total) * min(count / 8, 1) ** 2 / ((z**2 / told).sum() + 0.05 * z.size)
        weights += size * (target - (weights * z).sum(axis=(1, 2)))[:, None, None] * z / told
    return weights, d_mean - (weights * x_mean).sum(axis=(1, 2))


def test_nqlms_is_its_plain_twin(rng):
    x = rng.uniform(-1, 1, (600, 2)) * [1, 1000] + [5, 0]
    d = x @ rng.normal(size=(2, 3)) * 1e-3 + rng.uniform(-0.3, 0.3, (600, 3)) + 7
    model = ql.NQLMS(taps=4, step=0.3)
    model.run(x, d)
    weights, offset = plain_nqlms(x, d, 4, 0.3)
    assert_allclose(model.weights, weights, rtol=1e-8)
    assert_allclose(model.offset, offset, rtol=1e-8)


def plain_gate(losses, huber):
    usual = recent = 0.0
    width = 25.0
    for count, loss in enumerate(losses, 1):
        is_armed = count > 8
        is_surprise = is_armed and loss > width * usual
        yield usual / loss if is_surprise else min(huber * np.sqrt(usual / loss), 1.0) if is_armed else 1.0
        counted = min(loss, min(9 if is_surprise else width, 4 * huber**2) * usual) if is_armed else loss
        width = max(width * (1.3 if not is_surprise and 3 * loss > width * usual > 0 else 0.9998), 25)
        recent += max(1 / count, 0.15) * (counted - recent)
        usual = min(usual + max(1 / count, 0.01) * (counted - usual), 8 * recent)


@pytest.mark.parametrize("huber", [np.inf, 1.5])
def test_the_gate_is_its_plain_twin(rng, huber):
    losses, gate = rng.standard_t(3, 800) ** 2 * np.where(rng.random(800) < 0.03, 1e6, 1), Gate(huber)
    weights = [gate.weigh(loss, 1.0) for loss in losses]
    assert_allclose(weights, list(plain_gate(losses, huber)), rtol=1e-10)
    assert min(weights) < 1e-3 and np.median(weights) == 1
