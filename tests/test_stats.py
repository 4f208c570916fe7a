import numpy as np
import pytest
from numpy.testing import assert_allclose

from quatlearn import signals, stats
from tests.reference.quaternion import J, augmented, conj, mul, rot


def test_augmented_covariance_and_its_blocks(rng):
    x = rng.normal(size=(40, 2, 4)) @ rng.normal(size=(4, 4))
    full = augmented(x)
    assert_allclose(stats.augment(x), full, atol=1e-14)
    expected = mul(full[:, :, None], conj(full)[:, None]).mean(axis=0)
    assert_allclose(stats.augmented_covariance(x, center=False), expected, atol=1e-12)
    centred = x - x.mean(axis=0)
    with_gap = np.concatenate([x, np.full((1, 2, 4), np.nan)])
    block = mul(centred[:, :, None], conj(rot(centred, J))[:, None]).mean(axis=0)
    assert_allclose(stats.covariances(with_gap).S, block, atol=1e-12)


@pytest.mark.parametrize("degree", [0, 0.3, 1])
def test_noise_has_the_power_and_improperness_asked_for(degree):
    noise = signals.noncircular_noise(50_000, degree, power=3, seed=1)
    assert np.square(noise).sum(axis=1).mean() == pytest.approx(3, rel=0.02)
    assert stats.improperness(noise) == pytest.approx(degree, abs=0.01)


def test_isotropic_vectors_score_a_ninth():
    assert stats.improperness(np.vstack([np.eye(3), -np.eye(3)])) == pytest.approx(1 / 9)
