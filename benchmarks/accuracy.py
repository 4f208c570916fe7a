"""The default forecaster against VAR, padasip's RLS and the best baseline in hindsight."""

import json

import numpy as np
import padasip
from statsmodels.tsa.api import VAR

import quatlearn as ql
from benchmarks.harness import data_folder, markdown
from quatlearn.stream.orientation import unflipped


def statsmodels_var(flat, horizon, known):
    """The order by AIC on the first `known` rows, then frozen and iterated."""
    past = flat[:known] - flat[:known].mean(axis=0)
    fit = VAR(past).fit(min(32, known // (5 * flat.shape[1])), ic="aic")
    lags = fit.k_ar
    window = np.stack([np.roll(flat - flat[:known].mean(axis=0), lag, axis=0) for lag in range(lags)], axis=1)
    for _ in range(horizon):
        step = fit.intercept + np.einsum("lij,tlj->ti", fit.coefs, window)
        window = np.concatenate([step[:, None], window[:, :-1]], axis=1)
    return window[:, 0] + flat[:known].mean(axis=0)


def padasip_rls(flat, horizon, known):
    """One filter a channel, from the last steps of all to the coming change. Updates wait for their targets."""
    steps = np.diff(flat, axis=0, prepend=flat[:1])
    scale = steps[:known].std(axis=0)
    inputs = np.hstack([np.roll(steps / scale, lag, axis=0) for lag in range(32 // flat.shape[1])])
    ahead = flat.copy()
    for channel in range(flat.shape[1]):
        model = padasip.filters.FilterRLS(inputs.shape[1], mu=0.999, eps=1.0, w="zeros")
        weights = model.run((flat[horizon:, channel] - flat[:-horizon, channel]) / scale[channel], inputs[:-horizon])[2]
        ahead[horizon:, channel] += scale[channel] * (weights * inputs[horizon:]).sum(axis=1)
    return ahead


def all_forecasts(signal, horizon, first_target, orientation=False):
    """Persistence, VAR, RLS and ours, each aligned with `signal[first_target:]`; and our intervals' coverage."""
    known, origins = first_target - horizon + 1, slice(first_target - horizon, -horizon)
    ours = ql.Forecaster(horizon, orientation).run_intervals(signal)
    truth = signal[first_target:]
    coverage = np.mean((ours.lower[origins] <= truth) & (truth <= ours.upper[origins]))
    sensors = signal.reshape(len(signal), -1, signal.shape[-1]).swapaxes(0, 1)  # the peers do better on each alone
    peers = [
        np.stack([peer(own, horizon, known) for own in sensors], axis=1) for peer in (statsmodels_var, padasip_rls)
    ]
    forecasts = signal, *(ahead.reshape(signal.shape) for ahead in peers), ours.ahead
    return [forecast[origins] for forecast in forecasts], coverage


def long_records(folder):
    rows, leads = [], []
    for name, scores in json.loads((folder / "baselines.json").read_text())["gain_db"].items():
        signal, orientation = np.load(folder / "clean" / f"{name}.npy").astype(float), name.startswith("quat")
        if orientation:
            signal = unflipped(signal[:, None])[:, 0]
        first = int(0.7 * len(signal))
        for horizon in (1, 10):
            forecasts, coverage = all_forecasts(signal, horizon, first, orientation)
            *peers, ours = (ql.prediction_gain(signal[first:], forecast) for forecast in forecasts)
            best = scores[str(horizon)]["best_baseline"]
            leads.append(ours - best)
            rows.append(
                [
                    name,
                    horizon,
                    *(f"{gain:.2f}" for gain in (*peers, best, ours)),
                    f"{leads[-1]:+z.2f}",
                    f"{coverage:.1%}",
                ]
            )
    header = ["Record", "Horizon", "Persistence", "VAR", "RLS", "Best baseline", "Forecaster", "Lead", "Coverage"]
    mean, median, worst = np.mean(leads), np.median(leads), min(leads)
    summary = f"The mean lead is {mean:.2f} dB, the median {median:.2f} dB and the worst {worst:.2f} dB."
    return f"{markdown(header, rows)}\n\n{summary}"


def breathing_records(folder):
    """Each record's three markers as (n, 3, 3)."""
    paths = sorted((folder / "breathing").glob("*.csv"))
    names = sorted({path.name.split("-")[0] for path in paths})
    return [np.stack([ql.read(path).values for path in paths if path.name.startswith(name)], axis=1) for name in names]


def breathing(folder):
    errors, coverages = [], []
    for signal in breathing_records(folder):
        results = [all_forecasts(signal, horizon, 600) for horizon in range(1, 21)]
        errors += [[ql.rmse(signal[600:], forecast) for forecast in forecasts] for forecasts, _ in results]
        coverages.append(np.mean([coverage for _, coverage in results]))
    return [
        "Breathing, RMS error (mm)",
        *(f"{e:.2f}" for e in np.mean(errors, axis=0)),
        f"{min(coverages):.1%} to {max(coverages):.1%}",
    ]


def saito():
    signal = ql.signals.saito(11_000)[1000:]
    forecasts, coverage = all_forecasts(signal, 5, 7000)
    wide = ql.evaluate(signal, 5, standard=["var"]).loc["var", "gain_db"]
    gains = [f"{ql.prediction_gain(signal[7000:], forecast):.2f}" for forecast in forecasts]
    return ["Saito, horizon 5, gain (dB)", *gains, f"{coverage:.1%}"], wide


def report():
    folder, (chaos, wide) = data_folder(), saito()
    others = markdown(["Signal", "Persistence", "VAR", "RLS", "Forecaster", "Coverage"], [breathing(folder), chaos])
    return f"{long_records(folder)}\n\n{others}\n\nOn Saito's signal, wide least squares reaches {wide:.2f} dB."
