"""`fill` against curves, rigid bodies and straight lines, in gaps that are cut into real records."""

import numpy as np

import quatlearn as ql
from benchmarks.accuracy import records
from benchmarks.harness import best_times, data_folder, duration, markdown
from quatlearn.gaps.runs import CURVES, across


def cut(signal, length, seed, count=60):
    """A copy with gaps of this length, and their rows."""
    places = np.arange(60, len(signal) - 60 - length, length + 40)
    starts = np.random.default_rng(seed).choice(places, min(count, len(places) // 3), replace=False)
    rows, given = (starts[:, None] + np.arange(length)).ravel(), signal.copy()
    given[rows] = np.nan
    return given, rows


def power(errors):
    return np.square(errors).sum(axis=-1).mean()


def single_sensors(folder):
    leads = {}
    for name, signal, is_orientation, _ in records(folder):
        signal = (ql.unflip(signal) if is_orientation else signal.astype(float))[:8000]
        for length in (3, 20):
            trials = [cut(signal, length, seed) for seed in range(3)]
            ways = [ql.fill, *(lambda given, curve=curve: across(given, curve) for curve in CURVES)]
            ours, *curves = (sum(power((way(given) - signal)[rows]) for given, rows in trials) for way in ways)
            leads.setdefault(length, {})[name] = 10 * np.log10(min(curves) / ours)
    rows = [
        [
            length,
            f"{np.mean(list(own.values())):.2f}",
            f"{np.median(list(own.values())):.2f}",
            *(f"{own[pick(own, key=own.get)]:+.2f} ({pick(own, key=own.get)})" for pick in (min, max)),
        ]
        for length, own in leads.items()
    ]
    return markdown(["Gap (samples)", "Mean lead (dB)", "Median", "Worst", "Best"], rows)


def rigid_body(given, marker, start, end):
    """From the four markers whose distances vary least, by Kabsch's rotation from each end of the gap, blended."""
    present = np.flatnonzero(~np.isnan(given).any(axis=(0, 2)))
    spreads = np.nanstd(np.linalg.norm(given[:, present] - given[:, [marker]], axis=2), axis=0)
    body, fillings = given[:, present[np.argsort(spreads)[:4]]], []
    centres = body.mean(axis=1, keepdims=True)
    for row in (start - 1, end):
        left, _, right = np.linalg.svd((body - centres)[row].T @ (body - centres)[start:end])
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        fillings.append((given[row, marker] - centres[row, 0]) @ (left @ right) + centres[start:end, 0])
    shares = np.arange(1, end - start + 1)[:, None] / (end - start + 1)
    return fillings[0] * (1 - shares) + fillings[1] * shares


def markers(folder):
    whole, rng, rows = np.load(folder / "motion" / "markers_arm.npy").astype(float), np.random.default_rng(0), []
    whole = whole[:, ~np.isnan(whole).any(axis=(0, 2))]
    for length, lost in [(10, 1), (10, 6), (50, 1), (50, 6)]:
        errors = []
        for start in rng.integers(12, len(whole) - 12 - length, 60 // lost):
            given, chosen, gap = (
                whole.copy(),
                rng.choice(whole.shape[1], lost, replace=False),
                slice(start, start + length),
            )
            given[gap, chosen] = np.nan
            filled = ql.fill(given)
            for marker in chosen:
                rivals = (
                    across(given[:, marker], "spline")[gap],
                    rigid_body(given, marker, start, gap.stop),
                    filled[gap, marker],
                )
                errors.append([power(each - whole[gap, marker]) for each in rivals])
        rows.append([f"{length / 100:g} s", lost, *(f"{error:#.3g}" for error in np.sqrt(np.mean(errors, axis=0)))])
    return markdown(["Gap", "Markers lost at once", "Cubic spline (mm)", "Rigid body", "`fill`"], rows)


def magnetometers(folder):
    for speed in ("slow", "fast"):
        record = np.load(folder / "motion" / f"tracked_imu_{speed}.npz")
        given, rows = cut(field := record["mag"].astype(float), 48, 0)
        line, ours = (power((own - field)[rows]) for own in (across(given), ql.fill(given, record["gyro"], 1 / 0.0105)))
        yield f"{10 * np.log10(line / ours):.1f} dB in {speed} motion"


def growth(folder):
    signal = np.tile(np.load(folder / "motion" / "vcg.npy").astype(float), (70, 1))
    for rows in (10_000, 100_000, 1_000_000):
        given = cut(signal[:rows], 10, 0, rows // 1000)[0]
        yield f"{duration(best_times(lambda given=given: ql.fill(given), repeats=1)[0])} for {rows:,} rows"


def report():
    folder = data_folder()
    return "\n\n".join(
        [
            single_sensors(folder),
            markers(folder),
            "With a gyroscope, a magnetometer's gaps of 0.5 s are filled better than by a line by "
            f"{' and '.join(magnetometers(folder))}.",
            f"With 1% of three channels missing, `fill` takes {', '.join(growth(folder))}.",
        ]
    )
