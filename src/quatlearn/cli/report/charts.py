"""The charts of the forecast report, and a filter's learning curve."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from quatlearn.cli.report.figures import COLOURS
from quatlearn.cli.workflow.single import Outcome
from quatlearn.forecast.evaluation import Comparison
from quatlearn.stream.orientation import nearest_sign

MOST_PANELS = 6
_MODEL_COLOURS = dict(
    zip(["auto", "var", "network", "strict_ls", "iqlms", "persistence"], [*COLOURS[:5], COLOURS[-1]], strict=True)
)


def draw_forecast(figure: Figure, outcome: Outcome) -> None:
    """The end of the record, and the forecasts that run past it."""
    channels, horizon, length = outcome.carried.channels, outcome.carried.horizons[0], len(outcome.signal)
    origins = np.arange(max(length - max(300, 6 * horizon), 0), length)
    origins = origins[:: -(-len(origins) // 3000)]
    parts = [part[origins, 0] for part in outcome.forecasts]
    truth = np.full_like(parts[0], np.nan)
    inside = origins + horizon < length
    truth[inside] = outcome.signal[origins[inside] + horizon]
    if channels.orientation:  # draw one continuous path, whichever signs the file has
        turns = np.sign(np.nan_to_num((parts[0][1:] * parts[0][:-1]).sum(axis=-1, keepdims=True), nan=1))
        signs = np.concatenate([np.ones_like(turns[:1]), turns]).cumprod(axis=0)
        parts = [signs * part for part in parts]
        truth = nearest_sign(truth, parts[0])
    ahead, lower, upper, actual = (channels.to_columns(part) for part in (*parts, truth))
    targets = origins + horizon - (length - 1)
    panels = figure.subplots(min(len(channels.names), MOST_PANELS), sharex=True)
    for column, (panel, name, unit) in enumerate(zip(panels, channels.names, outcome.recording.units, strict=False)):
        panel.fill_between(targets, lower[:, column], upper[:, column], alpha=0.2, linewidth=0, label="90% interval")
        panel.plot(targets, actual[:, column], color="#222222", linewidth=0.9, label="measured")
        panel.plot(targets, ahead[:, column], color=COLOURS[0], label=f"auto, {horizon} samples earlier")
        panel.axvline(0, color="#999999", linewidth=0.8, linestyle="--")
        panel.set_title(name if not unit or unit in name else f"{name} ({unit})", loc="left")
    panels[-1].set_xlabel("samples from the end of the record")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)


def draw_gains(figure: Figure, comparisons: list[Comparison]) -> None:
    horizons, scores = [each.horizon for each in comparisons], [each.scores for each in comparisons]
    absolute, relative = figure.subplots(1, 2)
    for name, colour in _MODEL_COLOURS.items():
        gains = np.array([score[name]["gain_db"] for score in scores])
        gains[~np.isfinite(gains)] = np.nan
        look = {"color": colour, "marker": "o", "markersize": 3.5, "zorder": 3 if name == "auto" else 2}
        absolute.plot(horizons, gains, label=name, **look)
        relative.plot(horizons, gains - [score["persistence"]["gain_db"] for score in scores], **look)
    for panel, label in [(absolute, "prediction gain (dB)"), (relative, "gain over persistence (dB)")]:
        panel.set(xscale="log", xlabel="horizon (samples)", ylabel=label)
        panel.set_xticks(horizons, map(str, horizons))
        panel.xaxis.set_minor_locator(NullLocator())
    figure.legend(loc="outside upper right", ncols=6)


def draw_errors(figure: Figure, comparison: Comparison) -> None:
    panel, stretch = figure.subplots(), np.arange(len(comparison.rows)) // -(-len(comparison.rows) // 60)
    middles = pd.Series(comparison.rows).groupby(stretch).mean()
    for name in ("persistence", "var", "auto"):
        squares = np.square(comparison.truth - comparison.forecasts[name]).sum(axis=2).mean(axis=1)
        panel.plot(middles, np.sqrt(pd.Series(squares).groupby(stretch).mean()), color=_MODEL_COLOURS[name], label=name)
    panel.set(xlabel="sample", ylabel="RMS error per vector", ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=3)


def draw_shares(figure: Figure, shares: dict[str, float]) -> None:
    panel, ordered = figure.subplots(), sorted(shares, key=shares.__getitem__)
    bars = panel.barh(ordered, [shares[kind] for kind in ordered])
    panel.bar_label(bars, fmt="{:.0%}", padding=3)
    panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panel.grid(axis="y", visible=False)


def draw_learning_curve(figure: Figure, curve: pd.DataFrame) -> None:
    panel = figure.subplots()
    panel.plot(curve["row"], curve["target_db"], color=COLOURS[-1], label="target")
    panel.plot(curve["row"], curve["residual_db"], label="residual")
    panel.set(xlabel="row", ylabel="power (dB)")
    figure.legend(loc="outside upper right", ncols=2)
