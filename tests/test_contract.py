"""One set of promises, checked on every streaming model."""

import pickle

import numpy as np
import pandas as pd
import pytest
import quaternion
from numpy.testing import assert_array_equal, assert_equal

import quatlearn as ql

# How to make each model, and the shape of one sample.
MODELS = {
    "QLMS": (lambda: ql.QLMS(3, 1e-3, "semi"), (4,)),
    "HRQLMS": (lambda: ql.HRQLMS(2, 1e-3, leakage=0.01), (3,)),
    "IQLMS": (lambda: ql.IQLMS(5, 1e-3, "wide"), (4,)),
    "GenericQLMS": (lambda: ql.GenericQLMS(2, 1e-3, coefficients=(0.5, 0.6, 0.7, 0.8)), (3, 4)),
    "NQLMS": (lambda: ql.NQLMS(3, huber=2), (4,)),
    "QRLS": (lambda: ql.QRLS(3), (4,)),
    "wide QRLS": (lambda: ql.QRLS(2, 0.99, "wide", intercept=True), (2, 3)),
    "FilterBank": (lambda: ql.FilterBank(ql.NQLMS(2)), (3, 4)),
    "Forecaster": (lambda: ql.Forecaster(3), (4,)),
    "Forecaster of sensors": (lambda: ql.Forecaster([1, 7]), (2, 3)),
    "Forecaster of orientations": (lambda: ql.Forecaster(2, orientation=True), (4,)),
}


@pytest.fixture(params=MODELS)
def make(request):
    return MODELS[request.param][0]


@pytest.fixture
def signal(request, make, rng):
    """Whole numbers, so that every type can hold them; with a quiet spell and a stuck channel."""
    shape = MODELS[request.node.callspec.params["make"]][1]
    values = np.rint(rng.normal(0, 2, size=(900, *shape)))
    values[300:400] = 0
    values[600:, ..., 0] = 3
    return values


def run(model, x):
    if isinstance(model, ql.Forecaster):
        return np.stack(model.run_intervals(x), axis=-1)
    return model.run(x, x.iloc[:, ::-1] if isinstance(x, pd.DataFrame) else x[..., ::-1]).output


def through_file(model, folder):
    ql.save(model, folder / "model.npz")
    return ql.load(folder / "model.npz")


@pytest.mark.parametrize(
    "carry",
    [lambda model, _: model, lambda model, _: pickle.loads(pickle.dumps(model)), through_file],
    ids=["as it is", "pickled", "saved"],
)
def test_any_chunking_is_bit_identical(make, signal, rng, tmp_path, carry):
    signal[100], signal[200:215, ..., 1], signal[500, ..., 2] = np.nan, np.nan, 20
    model, parts = make(), []
    for chunk in np.split(signal, [0, 1, 4, 8, 8, *np.sort(rng.integers(9, 900, 10))]):
        model = carry(model, tmp_path)
        parts.append(run(model, chunk))
    assert_array_equal(np.concatenate(parts), run(make(), signal))


def test_no_output_depends_on_later_samples(make, signal):
    changed = signal.copy()
    changed[250:] = 1 - changed[250:]
    assert_array_equal(run(make(), changed)[:250], run(make(), signal)[:250])


def test_every_kind_of_array_works_and_none_is_modified(make, signal):
    expected, original = run(make(), signal), signal.copy()
    assert_array_equal(signal, original)
    original.flags.writeable = False
    kinds = [signal.astype(np.int16), signal.astype(np.float32), signal.astype(">f8"), original]
    kinds += [np.asfortranarray(signal), np.repeat(signal, 2, axis=0)[::2]]
    for array in kinds + ([pd.DataFrame(signal)] if signal.ndim == 2 else []):
        assert_array_equal(run(make(), array), expected)


def test_numpy_quaternion_arrays_work(make, signal):
    if signal.shape[-1] == 4:
        model, given = make(), quaternion.as_quat_array(signal)
        output = model.run(given) if isinstance(model, ql.Forecaster) else model.run(given, given).output
        twin = make()
        assert_array_equal(
            output, twin.run(signal) if isinstance(twin, ql.Forecaster) else twin.run(signal, signal).output
        )
    else:
        with pytest.raises(ql.InputError):
            run(make(), signal[..., :2])


@pytest.mark.parametrize("rows", [0, 1, 3, 4])
def test_few_rows_are_samples_not_components(make, signal, rows):
    assert_array_equal(run(make(), signal[:rows]), run(make(), signal)[:rows], strict=True)


def test_a_lone_vector_is_not_taken_for_a_signal(make):
    with pytest.raises(ql.InputError):
        run(make(), np.ones(4))


@pytest.mark.parametrize("fault", ["infinity", "shape"])
def test_bad_input_changes_nothing(make, signal, fault):
    model = make()
    run(model, signal[:100])
    before = model.get_state()
    signal[-1, ..., 1] = -np.inf
    with pytest.raises(ql.InputError, match="infinity" if fault == "infinity" else None):
        run(model, signal if fault == "infinity" else np.ones((5, 7, 4)))
    assert_equal(model.get_state(), before)


def test_reset_starts_afresh(make, signal):
    model = make()
    first = run(model, signal)
    assert_array_equal(run(model.reset(), signal), first)


def test_state_is_bounded(make, signal):
    model, sizes = make(), []
    for _ in range(8):
        run(model, signal)
        sizes.append(len(pickle.dumps(model)))
    assert len(set(sizes)) == 1
