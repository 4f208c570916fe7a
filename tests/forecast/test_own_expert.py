import numpy as np
import pytest

import quatlearn as ql
from quatlearn.forecast import DEFAULT_EXPERTS, Expert, Learnt, Vector
from quatlearn.testing import check_expert


class Drift(Expert):
    mean_step: Learnt[Vector]

    def __init__(self, stream, horizon):
        super().__init__(stream, horizon)
        self.mean_step = np.zeros(stream.channels)

    def run(self, n):
        for t in self.stream.samples(n):
            for c in range(self.stream.channels):
                self.mean_step[c] += 0.1 * (self.stream.change(t, 1, c) - self.mean_step[c])
                self.issue(t, c, 0, self.horizon * self.mean_step[c])


class Forgetful(Drift):
    mean_step: Vector  # with no role, it is not saved


class Peeking(Expert):
    def run(self, n):
        for t in self.stream.samples(n):
            for c in range(self.stream.channels):
                self.issue(t, c, 0, self.stream.change(t + 1, 1, c))


class Overrunning(Expert):
    def run(self, n):
        for t in self.stream.samples(n):
            self.issue(t, self.stream.channels, 0, 1.0)


def test_an_own_expert_joins_the_mix_and_passes_the_checks(rng, tmp_path):
    check_expert(Drift)
    ramp = np.arange(500)[:, None] + 0.01 * rng.normal(size=(500, 3))
    model = ql.Forecaster(5, experts=["means", Drift])
    assert np.abs(model.run(ramp)[-6] - ramp[-1]).max() < 0.1
    assert model.shares["Drift"] > 100 * model.shares["running mean"]  # the lattices follow a ramp as well as it does
    with pytest.raises(ql.InputError, match="pickle"):
        ql.save(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("expert", "error"), [(Forgetful, AssertionError), (Peeking, AssertionError), (Overrunning, IndexError)]
)
def test_the_checks_catch_a_faulty_expert(expert, error):
    with pytest.raises(error):
        check_expert(expert)


@pytest.mark.parametrize("name", DEFAULT_EXPERTS)
def test_each_default_expert_passes_alone(name):
    check_expert(name, plain=False)
