"""The linear experts: ridge regressions of the coming change on the level and the last steps.

A bank keeps one set of normal equations at one rate of forgetting. Every structure and every number of
lags is solved from those.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.cholesky import add_products, back_substitute, factorise
from quatlearn._core.compiling import inlined, kernel, record
from quatlearn._core.simd import LANES, aligned_zeros, fma, four_totals, load, padded, splat, store, unpack
from quatlearn.forecast.intake import Block
from quatlearn.linearity import symmetries


class Design(NamedTuple):
    forgetting: float
    ridge: float  # in samples' worth of shrinkage per lag
    refit: int  # the longest wait between two solutions, in samples
    lags: dict[str, tuple[int, ...]]  # for each structure, rising


DESIGNS = {
    "slow": Design(0.9999, 0.01, 1024, {"wide": (1, 4, 12, 40), "per-axis": (4, 12, 40), "shared": (12, 40)}),
    "medium": Design(0.997, 0.01, 64, {"wide": (2, 8, 32), "per-axis": (2, 8, 32), "strict": (2, 8)}),
    "fast": Design(0.98, 1.0, 8, {"wide": (2, 5), "shared": (2, 5)}),
}

_MAX_REGRESSOR = 640  # many sensors get fewer lags
_BATCH = 32  # rows that are added to the equations together
_BROKEN = 1e-4  # the weight of a row whose lags reach across a break
_FADED = 1e-200
_STATUS = record("pending rows next_refit effective_rows")


class _Tables(NamedTuple):
    """A system sums views of the equations; a view picks channels, as signed positions from 1, or 0 for none."""

    systems: Array  # first view, views, channels in a view, first expert, experts
    views: Array
    lags: Array  # of each expert


class _Arrays(NamedTuple):
    lines: Array  # the regressor now, and as it was when the newest complete targets began
    past: Array  # a ring of path, level, usable and unbroken
    pending: Array
    equations: Array
    coefficients: Array  # (experts, horizons x channels, regressor)
    limits: Array


class _Scratch(NamedTuple):
    system: Array
    solution: Array
    factors: Array
    slots: Array
    scales: Array
    regressor: Array


def _views(structure: str, sensors: int, width: int) -> list[list[list[int]]]:
    """For each system that a structure needs, its views."""
    channels = list(range(1, sensors * width + 1))
    if structure == "wide":
        return [[channels]]
    if structure == "per-axis":
        return [[[channel]] for channel in channels]
    if structure == "shared":
        return [[[channel] for channel in channels]]
    quaternions = np.pad(np.reshape(channels, (sensors, width)), [(0, 0), (4 - width, 0)])
    return [[(quaternions @ turn.T).astype(int).ravel().tolist() for turn in symmetries("strict")]]


@inlined
def _map_view(
    view: Array, width: int, size: int, channels: int, horizons: int, first_target: int, scratch: _Scratch
) -> None:
    """Where in the equations each unknown and then each target of a view lies, and its scale and sign."""
    for k in range(width):
        channel = max(abs(view[k]) - 1, 0)
        factor = np.sign(view[k]) * scratch.scales[channel]
        for lag in range(size // width):
            scratch.slots[lag * width + k], scratch.factors[lag * width + k] = (lag * channels + channel, factor)
        for index in range(horizons):
            place = size + index * width + k
            scratch.slots[place], scratch.factors[place] = first_target + index * channels + channel, factor


@kernel
def _solve_system(entry: Array, tables: _Tables, arrays: _Arrays, scratch: _Scratch, ridge: float) -> None:
    first_view, views, width, first_expert, experts = entry
    system, slots, factors, equations = scratch.system, scratch.slots, scratch.factors, arrays.equations
    channels = len(scratch.scales)
    horizons = arrays.coefficients.shape[1] // channels
    size, targets = (tables.lags[first_expert + experts - 1] + 1) * width, horizons * width
    end = (size + targets + LANES - 1) // LANES * LANES
    for row in range((size + LANES - 1) // LANES * LANES):
        for column in range(row // LANES * LANES, end, LANES):
            store(system, (row, column), splat(0.0))
    for view in range(first_view, first_view + views):
        _map_view(tables.views[view], width, size, channels, horizons, arrays.lines.shape[1], scratch)
        for row in range(size):
            slot, factor = np.uintp(slots[row]), factors[row]
            for column in range(np.uintp(row), np.uintp(size + targets)):  # unsigned: no test for wrapping
                other = np.uintp(slots[column])
                system[row, column] += factor * factors[column] * equations[min(slot, other), max(slot, other)]
    for lag in range(size // width):
        for row in range(lag * width, (lag + 1) * width):
            system[row, row] = system[row, row] * (1 + ridge * max(lag, 1) + 1e-10) + 1e-14
    factorise(system, size, end)

    for expert in range(first_expert, first_expert + experts):
        used = (tables.lags[expert] + 1) * width
        back_substitute(system, used, size, targets, scratch.solution)
        for view in range(first_view, first_view + (views if width == 1 else 1)):  # strict views all agree
            _map_view(tables.views[view], width, size, channels, horizons, 0, scratch)
            for target in range(targets):
                if factors[size + target]:
                    weights, unscale = (arrays.coefficients[expert, slots[size + target]], 1 / factors[size + target])
                    for unknown in range(used):
                        if factors[unknown]:
                            weights[slots[unknown]] = scratch.solution[target, unknown] * factors[unknown] * unscale


@kernel
def _refit(tables: _Tables, arrays: _Arrays, scratch: _Scratch, size: int, ridge: float) -> None:
    equations, channels = arrays.equations, len(scratch.scales)
    for channel in range(channels):
        if 0 < equations[channels + channel, channels + channel] < _FADED:  # long stuck: forget it whole
            equations[channel:size:channels] = 0.0
            equations[:, channel:size:channels] = 0.0
            equations[:, arrays.lines.shape[1] + channel :: channels] = 0.0
            arrays.coefficients[:, channel::channels] = 0.0
            arrays.coefficients[:, :, channel:size:channels] = 0.0
        power = equations[channels + channel, channels + channel]
        scratch.scales[channel] = 1 / math.sqrt(power) if power else 0.0
    for slot in range(size):
        arrays.limits[slot] = math.sqrt(equations[slot, slot])
    for entry in tables.systems:
        _solve_system(entry, tables, arrays, scratch, ridge)


@inlined
def _push(line: Array, past: Array, row: int, channels: int, size: int) -> None:
    """Make `line` the regressor of the ring's `row`: the level, then the steps from the newest on."""
    slot = size - LANES
    while slot >= 2 * channels:
        store(line, slot, load(line, slot - channels))
        slot -= LANES
    for rest in range(slot + LANES - 1, 2 * channels - 1, -1):
        line[rest] = line[rest - channels]
    for c in range(channels):
        line[c], line[channels + c] = past[row, channels + c], past[row, c] - past[row - 1, c]


@inlined
def _predict(tables: _Tables, arrays: _Arrays, regressor: Array, channels: int, forecasts: Array, first: int) -> None:
    # No element may exceed all that the fit has seen of it. Its weight may be mere noise, scaled up.
    for slot in range(0, len(regressor), LANES):
        limit = load(arrays.limits, slot)
        store(regressor, slot, max(min(load(arrays.lines, (0, slot)), limit), splat(0.0) - limit))
    targets, weights = len(forecasts), arrays.coefficients
    for expert in range(len(tables.lags)):
        for a in range(0, targets, 4):  # four at a time; the last may repeat
            b, c, d = min(a + 1, targets - 1), min(a + 2, targets - 1), min(a + 3, targets - 1)
            y0 = y1 = y2 = y3 = splat(0.0)
            for slot in range(0, (tables.lags[expert] + 1) * channels, LANES):
                z = load(regressor, slot)
                y0, y1 = (fma(load(weights, (expert, a, slot)), z, y0), fma(load(weights, (expert, b, slot)), z, y1))
                y2, y3 = (fma(load(weights, (expert, c, slot)), z, y2), fma(load(weights, (expert, d, slot)), z, y3))
            own = forecasts[:, first + expert]
            own[a], own[b], own[c], own[d] = unpack(four_totals(y0, y1, y2, y3))


@kernel
def _run_bank(
    block: Block,
    horizons: Array,
    design: tuple[float, float, int, int],
    tables: _Tables,
    statuses: Any,
    arrays: _Arrays,
    scratch: _Scratch,
    forecasts: Array,
    first: int,
) -> None:
    (forgetting, ridge, refit, lags), status = design, statuses[0]
    past, pending, channels = arrays.past, arrays.pending, block.path.shape[1]
    size, first_target = (lags + 1) * channels, arrays.lines.shape[1]
    for t in range(len(block.path)):
        now = (block.start + t) % len(past)
        then = now - (len(past) - 2)  # negative rows wrap round, as the ring does
        keep = min(forgetting, 0.999, 1 - 1 / (block.start + t + 1))
        for c in range(channels):  # the level is the distance from the running mean
            level = keep * (past[now - 1, channels + c] + (block.path[t, c] - past[now - 1, c]))
            past[now, c], past[now, channels + c] = block.path[t, c], level if level**2 > _FADED else 0.0
        past[now, -2], past[now, -1] = block.usable[t], block.unbroken[t]
        _push(arrays.lines[0], past, now, channels, size)
        _push(arrays.lines[1], past, then, channels, size)

        if past[then, -2] and block.usable[t]:
            weight, row = 1.0 if past[then, -1] > lags else _BROKEN, int(status.pending)
            root = math.sqrt(weight * forgetting ** -(row + 1))  # the batch is aged as one when it is added
            for slot in range(0, first_target, LANES):
                store(pending, (row, slot), load(arrays.lines, (1, slot)) * splat(root))
            for index in range(len(horizons)):
                for c in range(channels):
                    change = past[then + horizons[index], c] - past[then, c]
                    pending[row, first_target + index * channels + c] = root * change
            status.pending, status.rows = row + 1, status.rows + 1
            status.effective_rows = forgetting * status.effective_rows + weight
            due = status.rows >= status.next_refit
            if due or row + 1 >= _BATCH:
                for top in range(0, size, LANES):
                    add_products(
                        arrays.equations, top, pending.shape[1], pending, row + 1, 1.0, forgetting ** (row + 1)
                    )
                status.pending = 0.0
            if due:
                _refit(tables, arrays, scratch, size, ridge / status.effective_rows)
                status.next_refit = status.rows + min(refit, 1 + status.rows // 16)
        _predict(tables, arrays, scratch.regressor, channels, forecasts[t], first)


class LinearBank:
    def __init__(self, design: Design, horizons: Array, sensors: int, width: int) -> None:
        channels = sensors * width
        self.kinds: list[str] = []
        systems, views, lags = [], list[list[int]](), list[int]()
        for structure, wanted in design.lags.items():
            for own_views in _views(structure, sensors, width):
                systems.append((len(views), len(own_views), len(own_views[0]), len(lags), len(wanted)))
                views += [view + [0] * (4 * sensors - len(view)) for view in own_views]
            lags += [min(count, _MAX_REGRESSOR // channels - 1) for count in wanted]
            self.kinds += [structure] * len(wanted)
        self._tables = _Tables(np.array(systems), np.array(views), np.array(lags))
        self._design, self._horizons = (design.forgetting, design.ridge, design.refit, max(lags)), horizons

        size, targets = padded((max(lags) + 1) * channels), len(horizons) * channels
        self._status = np.zeros(1, _STATUS)
        self._arrays = _Arrays(
            lines=aligned_zeros(2, size),
            past=np.zeros((horizons.max() + 2, 2 * channels + 2)),
            pending=aligned_zeros(_BATCH, size + padded(targets)),
            equations=aligned_zeros(size, size + padded(targets)),
            coefficients=aligned_zeros(len(lags), targets, size),
            limits=aligned_zeros(size),
        )
        self.state = {"status": self._status.view(np.float64), **self._arrays._asdict()}
        unknowns = padded(max((lags[first + count - 1] + 1) * wide for _, _, wide, first, count in systems))
        columns = unknowns + padded(4 * sensors * len(horizons))
        self._scratch = _Scratch(
            system=aligned_zeros(unknowns, columns),
            solution=aligned_zeros(columns - unknowns, unknowns),
            factors=np.zeros(columns),
            slots=np.zeros(columns, np.int64),
            scales=np.zeros(channels),
            regressor=aligned_zeros(size),
        )

    def run(self, block: Block, forecasts: Array, first: int) -> None:
        """Fill in `forecasts` (n, horizons, channels, experts) from the expert `first` on."""
        state = self._status, self._arrays, self._scratch
        _run_bank(
            block,
            self._horizons,
            self._design,
            self._tables,
            *state,
            forecasts.reshape(len(forecasts), -1, forecasts.shape[-1]),
            first,
        )
