"""What there is to say and to draw about predicted poses."""

import numpy as np
from matplotlib.figure import Figure

from quatlearn.cli.report.figures import COLOURS
from quatlearn.cli.report.tables import Cells
from quatlearn.cli.workflow.poses import PoseOutcome

_MODELS = {
    "persistence": "the last pose",
    "constant_velocity": "the last speed and rate of turn",
    "auto": "PosePredictor",
}
_STRETCHES = 60


def _ahead(outcome: PoseOutcome, index: int) -> str:
    return f"{1000 * outcome.carried.aheads[index]:g} ms ahead"


def heading(outcome: PoseOutcome, index: int) -> str:
    return f"{_ahead(outcome, index)}, mean errors in {len(outcome.scored[index]):,} rows"


def _distance(outcome: PoseOutcome) -> tuple[str, float]:
    """The heading for distances, and the factor to their unit."""
    unit = outcome.recording.units[0]
    return ("distance (mm)", 1000.0) if unit == "m" else (f"distance ({unit})" if unit else "distance", 1.0)


def scores(outcome: PoseOutcome, index: int) -> Cells:
    (label, factor), errors = _distance(outcome), outcome.errors[index]
    rows = [
        [name, _MODELS[name], f"{factor * own.distance.mean():#.4g}", f"{own.degrees.mean():#.4g}"]
        for name, own in errors.items()
    ]
    return ["model", "what it is", label, "angle (degrees)"], rows


def verdict(outcome: PoseOutcome, index: int) -> str:
    errors, parts = outcome.errors[index], []
    for at, quantity in enumerate(("position", "orientation")):
        means = {name: own[at].mean() for name, own in errors.items()}
        best = min(("persistence", "constant_velocity"), key=means.__getitem__)
        parts.append(
            f"{means['auto'] / means[best]:.0%} of that of {best} in {quantity}"
            if means[best]
            else f"no less than that of {best} in {quantity}"
        )
    return f"{_ahead(outcome, index)}, the error of auto is {parts[0]}, and {parts[1]}."


def draw_errors(figure: Figure, outcome: PoseOutcome) -> None:
    (label, factor), panels = _distance(outcome), figure.subplots(2, sharex=True)
    stretches = np.array_split(np.arange(len(outcome.scored[0])), min(_STRETCHES, len(outcome.scored[0])))
    seconds = [outcome.seconds[outcome.scored[0][rows]].mean() - outcome.seconds[0] for rows in stretches]
    for at, (panel, text, scale) in enumerate(zip(panels, (label, "angle (degrees)"), (factor, 1.0), strict=True)):
        for name, colour in [("constant_velocity", COLOURS[1]), ("auto", COLOURS[0])]:
            panel.plot(
                seconds,
                [scale * outcome.errors[0][name][at][rows].mean() for rows in stretches],
                color=colour,
                label=name,
            )
        panel.set(ylabel=text, ylim=(0, None))
    panels[1].set_xlabel("time in the log (seconds)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, title=_ahead(outcome, 0))
