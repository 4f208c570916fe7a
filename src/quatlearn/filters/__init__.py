"""Adaptive filters: the papers' LMS rules, and two filters that need no tuning."""

from quatlearn.filters.bank import FilterBank
from quatlearn.filters.base import AdaptiveFilter, FilterResult
from quatlearn.filters.bounds import StepBounds, step_bounds
from quatlearn.filters.cancelling import Canceller, cancel
from quatlearn.filters.guarded import NQLMS, QAPA, QRLS, QKalman
from quatlearn.filters.lms import HRQLMS, IQLMS, QLMS, GenericQLMS

__all__ = [
    "HRQLMS",
    "IQLMS",
    "NQLMS",
    "QAPA",
    "QLMS",
    "QRLS",
    "AdaptiveFilter",
    "Canceller",
    "FilterBank",
    "FilterResult",
    "GenericQLMS",
    "QKalman",
    "StepBounds",
    "cancel",
    "step_bounds",
]
