"""The filters of format 1. Their windows ran from the oldest tap to the newest, and were padded at the old end."""

import math
from typing import Any

import numpy as np

from quatlearn._core.checks import Array

_STATUS = "spoilt seen count mean_weight centred error_power target_power holding"


def _reordered_factor(factor: Array, diagonal: Array, order: Array) -> dict[str, Array]:
    """P = F' D F for some of its elements in a new order. A QR step keeps the precision that forming P would lose."""
    if not (diagonal[order] > 0).all():  # nothing was learnt yet
        return {}
    root = (np.sqrt(diagonal)[:, None] * factor)[:, order]
    lower = np.flip(np.linalg.qr(root[:, ::-1], mode="r"))
    return {"factor": lower / lower.diagonal()[:, None], "diagonal": lower.diagonal() ** 2}


def _guard(kind: str, state: dict[str, Any], order: Array, channels: int) -> dict[str, Any]:
    status = dict(zip(_STATUS.split(), state["status"].tolist(), strict=False))
    (means, diagonal, best), (levels, peaks, averages, variances) = state["slots"], state["channels"]
    learner, held = (state[name].reshape(-1, len(means))[:, order] for name in ("learner", "weights"))
    return {
        "filter": {
            "seen": int(status["seen"]),
            "count": int(status["count"]),
            "levels": levels[:channels],
            "peaks": peaks[:channels],
        },
        "filter.learner": {
            "weights": learner,
            **(_reordered_factor(state["factor"], diagonal, order) if kind == "QRLS" else {}),
        },
        "filter.means": {
            "is_on": bool(status["centred"]),
            "weight": status["mean_weight"],
            "regressor": means[order],
            "target": state["targets"][0],
            "averages": averages,
            "variances": variances,
        },
        "filter.gate": {name: status[name] for name in ("error_power", "target_power")},
        "filter.hold": {"weights": held, "is_on": bool(status["holding"]), "best_information": best[order]},
    }


def migrate_filter(kind: str, params: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    taps, shape = params["taps"], state["input_shape"]
    sensors, window = math.prod(shape[:-1]), state["weights"].shape[-1]
    order = np.arange(window)[-4 * sensors * taps :].reshape(taps, -1)[::-1].ravel()
    if "status" in state:
        learnt, (spoilt, seen) = _guard(kind, state, order, 4 * sensors), state["status"][:2]
    else:
        learnt = {"filter": {"weights": state["weights"].reshape(-1, window)[:, order], "energy": state["tally"][1:]}}
        spoilt, seen = state["tally"][0], 0
    history = state["history"][window - 4 * sensors * taps :].reshape(taps - 1, sensors, 4)
    recent = history[..., -shape[-1] :].reshape(taps - 1, math.prod(shape)).copy()
    if spoilt:  # the number of coming regressors that a NaN reaches; the line holds a zero in its place
        recent[int(spoilt) - 1, recent[int(spoilt) - 1] == 0] = np.nan
    return {
        "layout": {"inputs": shape, "targets": state["target_shape"]},
        "samples_seen": max(int(seen), len(recent)),
        "learnt": learnt,
        "recent": {"rows": len(recent), "inputs": recent, "targets": np.empty((len(recent), 0))},
    }
