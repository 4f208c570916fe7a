import numpy as np
import pytest
from numpy.testing import assert_allclose

import quatlearn as ql
from tests.reference import quaternion as twin

torch = pytest.importorskip("torch")
qt = pytest.importorskip("quatlearn.torch")

every_linearity = pytest.mark.parametrize("linearity", ["strict", "semi", "wide"])
# The class, its arguments, and the shape of a row.
LAYERS = [
    ("QuaternionLinear", (2, 3), (2, 4)),
    ("QuaternionConv1d", (2, 3, 2), (2, 5, 4)),
    ("QuaternionConv2d", (2, 3, 2), (2, 5, 3, 4)),
    ("QuaternionBatchNorm", (2,), (2, 5, 4)),
    ("EquivariantLinear", (2, 3), (2, 4)),
    ("HamiltonLayer", (2, 3), (2, 4)),
    ("HamiltonNetwork", (2, 1, 3, 1), (2, 3)),
]
every_layer = pytest.mark.parametrize(("name", "arguments", "shape"), LAYERS, ids=[layer[0] for layer in LAYERS])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def apply(layer, x):
    return layer.double()(torch.tensor(x)).detach().numpy()


def products(weights, x):
    """sum w x^involution over all but the first axis of the weights."""
    count = weights.shape[-2]
    return (
        twin.mul(weights, np.stack([twin.rot(x, unit) for unit in twin.UNITS[:count]], -2))
        .reshape(len(weights), -1, 4)
        .sum(axis=1)
    )


@every_linearity
@pytest.mark.parametrize(("rows", "features"), [(1, 3), (4, 50), (40, 3), (40, 100)])
def test_every_way_of_the_linear_layer_is_the_product(rng, linearity, rows, features):
    layer, x = qt.QuaternionLinear(features, features + 1, linearity).double(), rng.normal(size=(rows, features, 4))
    torch.nn.init.normal_(layer.bias)
    weights, bias = (own.detach().numpy() for own in (layer.weight, layer.bias))
    assert_allclose(apply(layer, x)[-1], products(weights, x[-1]) + bias, atol=1e-12)


@every_linearity
def test_convolutions_are_sums_of_products(rng, linearity):
    line = qt.QuaternionConv1d(4, 6, 3, stride=2, dilation=2, groups=2, linearity=linearity).double()
    torch.nn.init.normal_(line.bias)
    x, weights = rng.normal(size=(2, 4, 11, 4)), line.weight.detach().numpy()
    expected = products(weights[3:], x[1, 2:, 4:9:2]) + line.bias[3:].detach().numpy()
    assert_allclose(apply(line, x)[1, 3:, 2], expected, atol=1e-12)
    plane, x = (
        qt.QuaternionConv2d(2, 3, (3, 2), padding=1, linearity=linearity).double(),
        rng.normal(size=(2, 2, 5, 6, 4)),
    )
    assert_allclose(apply(plane, x)[1, :, 2, 3], products(plane.weight.detach().numpy(), x[1, :, 1:4, 2:4]), atol=1e-12)


def test_batch_norm_whitens_and_in_evaluation_treats_each_row_alone(rng):
    x = rng.normal(size=(500, 2, 6, 4)) @ (np.eye(4) + 0.8) * 9 + 40
    layer = qt.QuaternionBatchNorm(2, momentum=None)
    trained = apply(layer, x)
    assert_allclose(np.cov(trained[:, 1].reshape(-1, 4).T, ddof=0), np.eye(4), atol=1e-5)
    assert_allclose(trained.mean(axis=(0, 2)), 0, atol=1e-12)
    assert_allclose(apply(layer.eval(), x[7:8]), trained[7:8], atol=2e-3)
    assert int(layer.num_batches_tracked) == 1


def test_batch_norm_survives_pure_vectors_and_copied_components():
    x = torch.randn(64, 2, 1).repeat(1, 1, 4) * torch.tensor([0, 1e3, 1e3, 1e3])
    assert qt.QuaternionBatchNorm(2)(x).abs().max() < 10


@pytest.mark.parametrize("width", [3, 4])
def test_the_hamilton_network_turns_with_its_input_and_is_not_linear(rng, width):
    net, x, turn = qt.HamiltonNetwork(5, 2), rng.normal(size=(9, 5, width)), rng.normal(size=4)
    assert_allclose(apply(net, ql.rotate(x, turn)), ql.rotate(apply(net, x), turn), atol=1e-12)
    assert np.abs(apply(net, -x) + apply(net, x))[..., -3:].max() > 0.01  # a mirror changes a cross product


@every_layer
def test_gradients_are_right(name, arguments, shape):
    layer, x = getattr(qt, name)(*arguments).double(), torch.randn(3, *shape, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(layer, x, fast_mode=True)


@every_layer
def test_meta_skip_init_and_an_empty_batch(name, arguments, shape):
    kind, x = getattr(qt, name), torch.randn(3, *shape)
    layer = kind(*arguments)
    for copy in (kind(*arguments, device="meta").to_empty(device="cpu"), torch.nn.utils.skip_init(kind, *arguments)):
        copy.load_state_dict(layer.state_dict())
        assert copy(x).equal(layer(x))
    assert layer(x[:0]).shape == (0, *layer(x).shape[1:])
    with pytest.raises(ql.InputError, match="must be shaped"):
        layer(x[:, :1])
