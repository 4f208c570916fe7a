"""Fill half a second of a hidden marker from the markers around it."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import butter, lfilter

import quatlearn as ql


def waving_hand(n=1000):
    """Six markers at 100 Hz, in mm."""
    generator = np.random.default_rng(0)
    paths = lfilter(*butter(3, 0.05), generator.normal(size=(n, 6)), axis=0)
    turns = ql.integrate(25 * paths[:, 3:], np.arange(n) / 100)
    markers = 300 * paths[:, None, :3] + ql.rotate(generator.normal(0, 50, (6, 3)), turns[:, None])
    return markers + generator.normal(0, 0.2, markers.shape)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", help="a recording of markers; by default, generated motion")
parser.add_argument("--columns", default="all", help="the markers, of which the first is hidden")
parser.add_argument("--out", default="marker_gaps.png")
arguments = parser.parse_args()

markers = ql.read(arguments.file, arguments.columns).evenly_spaced()[0] if arguments.file else waving_hand()
markers = markers.reshape(len(markers), -1, 3)
gap, hidden = len(markers) // 2 + np.arange(50), markers.copy()
hidden[gap, 0] = np.nan
seen = np.flatnonzero(~np.isnan(hidden[:, 0, 0]))
fillings = {"cubic spline": CubicSpline(seen, hidden[seen, 0])(gap), "fill": ql.fill(hidden)[gap, 0]}

figure, panel = plt.subplots(figsize=(6, 3.2), layout="constrained")
around = np.arange(gap[0] - 40, gap[-1] + 40)
panel.axvspan(gap[0], gap[-1], color="#eeeeee")
panel.plot(around, markers[around, 0, 0], color="#222222", linewidth=1, label="measured")
for name, values in fillings.items():
    panel.plot(gap, values[:, 0], ".", label=f"{name}, off by {ql.rmse(markers[gap, 0], values):.3g} RMS")
panel.set(xlabel="sample", ylabel="x of the hidden marker")
figure.legend(frameon=False, loc="outside upper left")
figure.savefig(arguments.out)
