"""Scoring models on the same targets, with the alignment done right."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, as_vectors, one_of, real_number, whole_number
from quatlearn.errors import InputError
from quatlearn.filters import AdaptiveFilter
from quatlearn.forecast.baselines import BASELINES, Baseline, adaptive, regression
from quatlearn.forecast.forecaster import MAX_HORIZON, Forecaster
from quatlearn.metrics import angle_error, prediction_gain, rmse
from quatlearn.stream.orientation import nearest_sign, unflipped, unit

SPLIT = 0.7
_FEWEST_PAIRS, _FEWEST_TARGETS = 10, 5


@dataclass
class Comparison:
    """Every model's forecasts of the same targets. Arrays are (targets, sensors, width)."""

    horizon: int
    rows: Array  # of the targets, in the signal
    truth: Array
    forecasts: dict[str, Array]
    orientation: bool

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        measures = {"gain_db": prediction_gain, "rmse": rmse, **({"degrees": angle_error} if self.orientation else {})}
        return {
            name: {key: measure(self.truth, forecast) for key, measure in measures.items()}
            for name, forecast in self.forecasts.items()
        }


def shortfall(signal: Array, horizon: int, first_target: int) -> str | None:
    """Why a signal is too short to fit the baselines and score them, if it is."""
    seen = np.flatnonzero(~np.isnan(signal.reshape(len(signal), signal[:1].size)).any(axis=1))
    pairs = np.count_nonzero((seen >= seen[:1].sum() + horizon) & (seen <= first_target - horizon))
    targets = np.count_nonzero(seen >= first_target)
    if pairs >= _FEWEST_PAIRS and targets >= _FEWEST_TARGETS:
        return None
    needed = int((2 * horizon + _FEWEST_PAIRS) / SPLIT) + 1
    if len(signal) < needed:
        return f"{len(signal):,} rows are too short to score at horizon {horizon}; give {needed:,} rows or more"
    return (
        f"only {pairs:,} complete rows are left to fit on and {targets:,} to score at horizon {horizon}, which is too "
        "short; choose columns with fewer missing values"
    )


def compare(
    signal: Array,
    horizon: int,
    models: Mapping[str, Baseline],
    first_target: int,
    orientation: bool = False,
    on_model: Callable[[str], None] = lambda name: None,
) -> Comparison:
    """Run `models` on a signal (n, sensors, width), and keep their forecasts of rows `first_target` on."""
    if orientation:
        signal = unflipped(signal)
    if reason := shortfall(signal, horizon, first_target):
        raise InputError(reason)
    rows = np.arange(first_target, len(signal))
    truth, forecasts = signal[rows], {}
    for name, model in models.items():
        on_model(name)
        # The first scored forecast is issued `horizon` rows before its target. No fit may see past that.
        forecast = model(signal.copy(), horizon, first_target - horizon + 1)[rows - horizon]
        forecasts[name] = nearest_sign(unit(forecast), truth) if orientation else forecast
    scored = np.logical_and.reduce([np.isfinite(part).all(axis=(1, 2)) for part in (truth, *forecasts.values())])
    if not scored.any():
        raise InputError("there is no target for which every model gave a finite forecast")
    forecasts = {name: forecast[scored] for name, forecast in forecasts.items()}
    return Comparison(horizon, rows[scored], truth[scored], forecasts, orientation)


def standard_models(orientation: bool) -> dict[str, Baseline]:
    return {**BASELINES, "auto": lambda signal, horizon, known: Forecaster(horizon, orientation).run(signal)}


def _adapt(name: str, model: Any, taps: int, shape: tuple[int, ...]) -> Baseline:
    if isinstance(model, AdaptiveFilter):
        return adaptive(model)
    if hasattr(model, "fit"):
        return regression(model, taps)
    if not (hasattr(model, "run") or callable(model)):
        raise InputError(f"the model {name!r} must have fit and predict, or run, or be a function")

    def forecast(signal: Array, horizon: int, known: int) -> Array:
        if getattr(model, "horizon", horizon) != horizon:
            raise InputError(f"the model {name!r} has the horizon {model.horizon}, not {horizon}")
        own = signal.reshape(shape)
        fresh = copy.copy(model).reset() if isinstance(model, Forecaster) else copy.deepcopy(model)
        ahead = as_floats(fresh.run(own) if hasattr(model, "run") else model(own, horizon), name)
        if ahead.shape != shape:
            raise InputError(f"the model {name!r} must return the signal's shape {shape}, not {ahead.shape}")
        return ahead.reshape(signal.shape)

    return forecast


def evaluate(
    signal: ArrayLike,
    horizon: int = 1,
    models: Mapping[str, Any] | None = None,
    *,
    standard: Sequence[str] | None = None,
    orientation: bool = False,
    split: float = SPLIT,
    taps: int = 4,
    return_forecasts: bool = False,
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """Compare forecasts of a signal's last part. Every model is scored on the same targets.

    Args:
        signal: (n, 3), (n, 4) or (n, sensors, 3 or 4). A DataFrame keeps its index and column names.
        horizon: How many samples ahead.
        models: Your own, by name. Each is a quatlearn filter; an estimator with `fit` and `predict`, which
            gets windows (rows, taps x sensors, width); an object whose `run` works like a `Forecaster`'s;
            or a function of the signal and the horizon that does. The last two must not look ahead.
            Yours are copied, and quatlearn's start afresh.
        standard: Which of "persistence", "strict_ls", "var", "iqlms", "network" and "auto" to run. All by default.
        orientation: The samples are unit quaternions. The error is then also given in degrees.
        split: The targets are the rows from int(split n) on.
        taps: The window of your estimators.
        return_forecasts: Also return a frame with a row for each target, and the columns (model, component).

    Returns:
        A row for each model: `gain_db`, `rmse` per vector, and the index labels of the first and last target.
    """
    samples = as_vectors(signal, "signal")
    horizon = whole_number(horizon, "horizon", 1, MAX_HORIZON)
    if orientation and samples.shape[-1] != 4:
        raise InputError("orientation=True needs quaternions, with a last axis of 4")
    known = standard_models(orientation)
    chosen = {
        name: known[one_of(name, "a standard model", known)] for name in (known if standard is None else standard)
    }
    chosen |= {
        name: _adapt(name, model, whole_number(taps, "taps"), samples.shape) for name, model in (models or {}).items()
    }
    first_target = int(real_number(split, "split", 0, 1) * len(samples))
    result = compare(samples if samples.ndim == 3 else samples[:, None], horizon, chosen, first_target, orientation)

    frame: Any = signal if isinstance(signal, pd.DataFrame) else None
    targets = (pd.RangeIndex(len(samples)) if frame is None else frame.index)[result.rows]
    table = pd.DataFrame.from_dict(result.scores, orient="index").rename_axis("model")
    table["first_target"], table["last_target"] = [targets[0]] * len(table), [targets[-1]] * len(table)
    if not return_forecasts:
        return table
    columns = getattr(signal, "columns", None)
    parts = {"actual": result.truth, **result.forecasts}
    frames = {name: pd.DataFrame(part.reshape(len(part), -1), targets, columns) for name, part in parts.items()}
    return table, pd.concat(frames, axis=1)
