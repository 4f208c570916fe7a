"""The models that a forecaster has to beat, and adapters that make a forecaster of any learner.

Each takes a signal (n, sensors, width), a horizon, and the number of rows that it may be fitted on. It
returns an array like the signal whose row t forecasts sample t + horizon, from the last of those rows on.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from quatlearn._core.checks import Array, widen
from quatlearn.algebra import INVOLUTION_SIGNS, multiply
from quatlearn.embedding import delay_embed
from quatlearn.filters import IQLMS, AdaptiveFilter

Baseline = Callable[[Array, int, int], Array]

_BLOCK = 8192


def persistence(signal: Array, horizon: int = 0, known: int = 0) -> Array:
    """The last value seen."""
    return pd.DataFrame(signal.reshape(len(signal), -1)).ffill().to_numpy().reshape(signal.shape)


def _windows(held: Array, taps: int) -> Array:
    """A window for every row; before the start, the first sample stands in."""
    return delay_embed(np.concatenate([np.repeat(held[:1], taps - 1, axis=0), held]), taps)


def _as_inputs(windows: Array) -> Array:
    return windows.reshape(len(windows), -1, windows.shape[-1])


def regression(estimator: Any, taps: int, most_rows: int = 200_000, of_change: bool = False) -> Baseline:
    """Fit an estimator once, on windows (rows, taps x sensors, width), and then freeze it."""

    def forecast(signal: Array, horizon: int, known: int) -> Array:
        held = persistence(signal)
        windows, base = _windows(held, taps), held * of_change
        origins = np.arange(max(taps - 1, known - horizon - most_rows), known - horizon)
        inputs, targets = _as_inputs(windows[origins]), signal[origins + horizon] - base[origins]
        complete = ~(np.isnan(inputs).any(axis=(1, 2)) | np.isnan(targets).any(axis=(1, 2)))
        targets = targets[complete, 0] if signal.shape[1] == 1 else targets[complete]
        fitted = copy.deepcopy(estimator).fit(inputs[complete], targets)
        ahead = np.full(signal.shape, np.nan)
        for start in range(known - 1, len(signal), _BLOCK):
            rows = slice(start, start + _BLOCK)
            ahead[rows] = base[rows] + np.reshape(fitted.predict(_as_inputs(windows[rows])), base[rows].shape)
        return ahead

    return forecast


def adaptive(template: AdaptiveFilter) -> Baseline:
    """Run a filter as a predictor. It learns a pair only when the pair's target has arrived."""

    def forecast(signal: Array, horizon: int, known: int) -> Array:
        held, model = persistence(signal), copy.copy(template).reset()
        delayed = np.concatenate([np.full_like(held[:horizon], np.nan), held[:-horizon]])
        windows, ahead = _windows(held, model.taps), np.empty(signal.shape)
        sensors, width = signal.shape[1:]
        block = max(2**16 // (16 * model.taps * sensors**2), 1)
        for start in range(0, len(signal), block):
            rows = slice(start, start + block)
            result = model.run(delayed[rows], signal[rows], trajectory=True)
            assert result.weights is not None and result.offsets is not None
            weights = result.weights.reshape(len(result.output), sensors, -1, model.taps * sensors, 4)
            inputs = widen(_as_inputs(windows[rows]))[:, None, None] * INVOLUTION_SIGNS[: weights.shape[2], None]
            ahead[rows] = multiply(weights, inputs).sum(axis=(2, 3))[..., -width:] + result.offsets
        return ahead

    return forecast


def _taps(signal: Array, horizon: int, known: int, most: int) -> int:
    """No more than leave eight rows for each weight of a wide model."""
    rows = np.count_nonzero(~np.isnan(signal[horizon:known]).any(axis=(1, 2)))
    return int(np.clip(rows // (8 * signal[0].size), 1, most))


def _least_squares(linearity: str) -> Baseline:
    def forecast(signal: Array, horizon: int, known: int) -> Array:
        from quatlearn.estimators import LinearRegression

        taps = _taps(signal, horizon, known, max(24 // signal.shape[1], 2))
        return regression(LinearRegression(linearity), taps)(signal, horizon, known)

    return forecast


def _iqlms(signal: Array, horizon: int, known: int) -> Array:
    """Eight taps on standardised data. Clipping it to the known range lets the step be proved stable."""
    past, taps = signal[:known], 8
    centre = np.nanmean(past, axis=0)
    spread = np.sqrt(np.nanmean(np.square(past - centre))) or 1.0
    limit = 2 * np.nanmax(np.abs(past - centre), axis=0) / spread
    step = min(0.1 / past[0].size, 2 / (np.square(limit).sum() or 1.0)) / taps
    scaled = np.clip((signal - centre) / spread, -limit, limit)
    ahead = centre + spread * adaptive(IQLMS(taps, float(step)))(scaled, horizon, known)
    ahead[: known - 1] = np.nan  # the scaling knows the rows up to there
    return ahead


def _network(signal: Array, horizon: int, known: int) -> Array:
    from quatlearn.networks import QuaternionMLP

    options: dict[str, Any] = {"weight_decay": 0.1, "validation_fraction": 0.2, "patience": 8}
    net = QuaternionMLP((8,), max_iter=60, random_state=0, **options)
    sensors = signal.shape[1]
    taps = _taps(signal, horizon, known, max(8 // sensors, 2))
    return regression(net, taps, 20_000 // sensors**2, of_change=True)(signal, horizon, known)


BASELINES: dict[str, Baseline] = {
    "persistence": persistence,
    "strict_ls": _least_squares("strict"),
    "var": _least_squares("wide"),
    "iqlms": _iqlms,
    "network": _network,
}

DESCRIPTIONS = {
    "persistence": "the last value",
    "strict_ls": "strictly linear least squares",
    "var": "widely linear least squares: a real VAR",
    "iqlms": "iQLMS, still adapting",
    "network": "quaternion network, trained by LM",
    "auto": "the default forecaster",
}
