import numpy as np

import quatlearn as ql


def test_forecast_pairs_are_aligned():
    ramp = np.arange(10.0)[:, None] * np.ones(3)
    inputs, targets = ql.forecast_pairs(ramp, taps=3, horizon=2)
    assert inputs[0, :, 0].tolist() == [2, 1, 0]
    assert targets[:, 0].tolist() == [4, 5, 6, 7, 8, 9]
    assert len(inputs) == len(targets)
