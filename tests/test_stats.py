import numpy as np
import pytest
from numpy.testing import assert_allclose

import quatlearn as ql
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


def test_scores_have_their_closed_forms():
    actual = np.array([[1.0, 0, 0], [-1, 0, 0], [np.nan, 0, 0]])
    assert ql.prediction_gain(actual, actual + [0, 0.1, 0]) == pytest.approx(20)  # noqa: RUF005
    assert ql.rmse(np.zeros((5, 2, 3)), np.tile([3.0, 4, 0], (5, 2, 1))) == pytest.approx(5)
    turned = [[-np.cos(0.05), 0, np.sin(0.05), 0]]
    assert ql.angle_error([[1, 0, 0, 0]], turned) == pytest.approx(np.degrees(0.1))
    with pytest.raises(ql.InputError, match="one shape"):
        ql.prediction_gain(actual, actual[:1])


def test_forecast_pairs_are_aligned():
    ramp = np.arange(10.0)[:, None] * np.ones(3)
    inputs, targets = ql.forecast_pairs(ramp, taps=3, horizon=2)
    assert inputs[0, :, 0].tolist() == [2, 1, 0]
    assert targets[:, 0].tolist() == [4, 5, 6, 7, 8, 9]
    assert len(inputs) == len(targets)
