"""A forecast's results as words and cells, for the terminal and the report alike."""

import math

from quatlearn.cli.workflow.single import Outcome
from quatlearn.forecast.baselines import DESCRIPTIONS
from quatlearn.forecast.evaluation import Comparison

Cells = tuple[list[str], list[list[str]]]

_TIE = 0.1  # dB


def heading(outcome: Outcome, index: int) -> str:
    comparison, rate = outcome.comparisons[index], outcome.recording.rate
    span = f" ({comparison.horizon / rate:.3g} s)" if rate else ""
    return f"Horizon {comparison.horizon}{span}, scored on the last 30% ({len(comparison.rows):,} targets)"


def scores(comparison: Comparison) -> Cells:
    header = ["model", "what it is", "gain (dB)", "RMS error", *["degrees"] * comparison.orientation]
    rows = []
    for name, score in comparison.scores.items():
        gain, *errors = score.values()
        rows.append(
            [name, DESCRIPTIONS[name], f"{gain:.2f}" if math.isfinite(gain) else "-", *(f"{e:#.4g}" for e in errors)]
        )
    return header, rows


def verdict(comparison: Comparison) -> str:
    """Whether anything beat persistence and VAR."""
    errors = {name: score["rmse"] for name, score in comparison.scores.items()}
    if not errors["persistence"]:
        return "Nothing beat persistence or VAR: the signal does not change."

    def lead(name: str, other: str) -> float:
        return 20 * math.log10(max(errors[other], 1e-300) / max(errors[name], 1e-300))

    best = min(set(errors) - {"persistence", "var"}, key=errors.__getitem__)
    over_persistence, over_var = lead(best, "persistence"), lead(best, "var")
    if min(over_persistence, over_var) > _TIE:
        return f"{best} beat both persistence (by {over_persistence:.1f} dB) and VAR (by {over_var:.1f} dB)."
    if lead("var", "persistence") > _TIE:
        return (
            f"VAR beat persistence by {lead('var', 'persistence'):.1f} dB, and nothing beat VAR by more than {_TIE} dB."
        )
    return f"Nothing beat persistence by more than {max(over_persistence, _TIE):.1f} dB, not even VAR."


def beyond_the_end(outcome: Outcome) -> Cells:
    """The forecasts issued at the last row."""
    rows = []
    for each in outcome.summary()["horizons"]:
        ahead = each["next"]
        target = f"sample {ahead['target']}" + (f", {ahead['time']}" if ahead["time"] else "")
        for name, *numbers in zip(
            outcome.recording.columns, ahead["values"], ahead["lower"], ahead["upper"], strict=True
        ):
            width = numbers[2] - numbers[1] if None not in numbers else 0
            digits = min(max(2 - math.floor(math.log10(width)), 0), 30) if width else 6
            rows.append([target, name, *("-" if number is None else f"{number:.{digits}f}" for number in numbers)])
            target = ""
    return ["target", "column", "forecast", "90% from", "to"], rows
