"""Figure 1 of Jahanchahi 2012: the three LMS rules identify an MA(4) system."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from quatlearn.algebra import norm
from quatlearn.cli.report.figures import save_figure, styled
from quatlearn.filters import HRQLMS, IQLMS, QLMS
from quatlearn.io.output import write_table
from quatlearn.signals import ma4

RULES = {"QLMS": QLMS, "HR-QLMS": HRQLMS, "iQLMS": IQLMS}
SAMPLES, STEP, SHOWN = 8000, 0.01, 1500
PARTS = {"a": "real part", "b": "i part", "c": "j part", "d": "k part"}


def learning_curves(trials: int = 50) -> pd.DataFrame:
    """The squared error at each sample, averaged over the trials, in dB."""
    power = np.zeros((SAMPLES, len(RULES)))
    for trial in range(trials):
        x, y, _ = ma4(SAMPLES, seed=trial)
        power += np.transpose([np.square(rule(5, STEP).run(x, y).error).sum(axis=1) for rule in RULES.values()])
    return pd.DataFrame(10 * np.log10(power / trials), columns=list(RULES))


def summarise(curves: pd.DataFrame) -> pd.DataFrame:
    """The steady state is the second half. Converged is within 3 dB of that, as a mean over 21 samples."""
    power = 10 ** (curves / 10)
    steady = power[SAMPLES // 2 :].mean()
    converged = (power.rolling(21, center=True).mean() < 10**0.3 * steady).idxmax()
    return pd.DataFrame({"samples_to_converge": converged, "steady_state_db": 10 * np.log10(steady)}).reset_index(
        names="rule"
    )


def weight_paths() -> pd.DataFrame:
    """The four parts of the largest weight in the first trial."""
    x, y, truth = ma4(SAMPLES, seed=0)
    tap = norm(truth).argmax()
    paths = {"true": np.broadcast_to(truth[tap], (SHOWN, 4))}
    for name, rule in RULES.items():
        weights = rule(5, STEP).run(x[:SHOWN], y[:SHOWN], trajectory=True).weights
        assert weights is not None
        paths[name] = weights[:, tap]
    return pd.DataFrame(
        {f"{name}_{part}": path[:, at] for name, path in paths.items() for at, part in enumerate(PARTS)}
    )


def reproduce(out: Path, quick: bool, progress: Callable[[str, float], None]) -> pd.DataFrame:
    trials = 5 if quick else 50
    progress(f"Running {trials} trials", 0.0)
    curves, paths = learning_curves(trials), weight_paths()
    summary = summarise(curves)
    write_table(curves.reset_index(names="sample"), out / "jahanchahi2012_learning_curves.csv")
    write_table(paths.reset_index(names="sample"), out / "jahanchahi2012_weights.csv")
    write_table(summary, out / "jahanchahi2012_summary.csv")
    with styled(11, 4.6) as figure:
        panels = figure.subplot_mosaic("abee;cdee")
        for part, title in PARTS.items():
            panels[part].plot(paths[[f"{name}_{part}" for name in RULES]].to_numpy())
            panels[part].plot(paths[f"true_{part}"], color="black", linestyle=":", label="true weight")
            panels[part].set(title=f"one weight, {title}", xlabel="sample")
        panels["a"].legend()
        panels["e"].plot(curves[:SHOWN].to_numpy(), label=list(RULES), linewidth=0.9)
        panels["e"].set(title=f"mean of {trials} trials, step {STEP}", xlabel="sample", ylabel="squared error (dB)")
        panels["e"].legend()
        save_figure(figure, out / "jahanchahi2012_figure1.png")
    return summary
