import numpy as np
import pytest

import quatlearn as ql


def test_scores_have_their_closed_forms():
    actual = np.array([[1.0, 0, 0], [-1, 0, 0], [np.nan, 0, 0]])
    assert ql.prediction_gain(actual, actual + [0, 0.1, 0]) == pytest.approx(20)  # noqa: RUF005
    assert ql.rmse(np.zeros((5, 2, 3)), np.tile([3.0, 4, 0], (5, 2, 1))) == pytest.approx(5)
    turned = [[-np.cos(0.05), 0, np.sin(0.05), 0]]
    assert ql.angle_error([[1, 0, 0, 0]], turned) == pytest.approx(np.degrees(0.1))
    with pytest.raises(ql.InputError, match="one shape"):
        ql.prediction_gain(actual, actual[:1])
