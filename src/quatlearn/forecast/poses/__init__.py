"""Predicting a pose at any time, from time-stamped samples."""

from quatlearn.forecast.poses.predictor import PosePredictor

__all__ = ["PosePredictor"]
