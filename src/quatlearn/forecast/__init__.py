"""Strictly causal forecasting, and its comparison with baselines."""

from quatlearn.forecast.forecaster import Forecaster, Intervals

__all__ = ["Forecaster", "Intervals"]
