"""The solver loop, and its rules for how far to go."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from quatlearn._core.checks import Array, one_of, real_number, whole_number
from quatlearn.errors import InputError


class _Method(NamedTuple):
    direction: str  # "descent", "exact" or "approximate"
    damped: bool
    max_iter: int  # the default: methods that converge linearly get more


SOLVERS = {
    "lm": _Method("exact", True, 500),
    "lm-approx": _Method("approximate", True, 5000),
    "gn": _Method("exact", False, 500),
    "gn-approx": _Method("approximate", False, 5000),
    "gd": _Method("descent", False, 50_000),
}

_EPSILON = float(np.finfo(float).eps)
_ENOUGH = 1e-4  # the share of the predicted gain that a step must deliver


class Problem(Protocol):
    """What the loop asks of a problem. `x` is flat, with each quaternion's components side by side."""

    def cost(self, x: Array) -> float:
        """Half the sum of the squared residuals."""

    def model(self, x: Array, damping: float | None) -> Any:
        """A `GramModel` or a `DualModel` at `x`, or just a `Slope` if `damping` is None.

        `damping` is about to be added to G, so errors in G that lie far below it do no harm.
        """


@dataclass(frozen=True)
class Iteration:
    """One entry of the history: the state after `number` accepted steps, and how the last was taken."""

    number: int
    cost: float
    damping: float
    step_length: float


@dataclass
class Fit:
    """The outcome of `least_squares`.

    Attributes:
        x: The solution, shaped like the start.
        cost: Half the sum of the squared residuals at `x`.
        success: Whether the loop stopped because it had converged.
        reason: Why it stopped, in words.
        history: An `Iteration` for the start and for every step.
    """

    x: Array
    cost: float
    success: bool
    reason: str
    history: list[Iteration]

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1


class _Trial(NamedTuple):
    step: Array
    length: float
    predicted: float  # the fall in cost that the model expects


def _direction(method: _Method, model: Any, damping: float) -> Array:
    if method.direction == "descent":
        return model.descent
    return model.exact_step(damping) if method.direction == "exact" else model.approximate_step(damping)


def _along(model: Any, direction: Array, lengths: list[float]) -> Iterator[_Trial]:
    slope = float(model.descent @ direction)
    bend = model.curvature(direction) if hasattr(model, "curvature") else 0.0
    for length in lengths:
        if length > 0.25 and length * bend > 1.01 * slope and length != lengths[-1]:
            continue  # past the model's own minimum, which only an approximated step can be
        yield _Trial(length * direction, length, length * (slope - length * bend / 2))


class _StepRule:
    """Proposes ever more cautious steps, and learns from the one that is accepted."""

    def __init__(self, method: _Method, damping: float) -> None:
        self.method, self.damping = method, damping

    def trials(self, model: Any, cost: float) -> Iterator[_Trial]:
        raise NotImplementedError

    def accept(self, trial: _Trial, gain_ratio: float) -> None:
        """`gain_ratio` is the actual fall in cost over the predicted one."""


class _Fixed(_StepRule):
    """The iteration as printed, (38) and (49): nothing adapts, and nothing stops it from diverging."""

    length: float

    def trials(self, model: Any, cost: float) -> Iterator[_Trial]:
        try:
            direction = _direction(self.method, model, self.damping)
        except np.linalg.LinAlgError:  # the damping is lost in rounding
            direction = _direction(self.method, model, 0.0)
        return _along(model, direction, [self.length])


def _halvings(first: float, count: int) -> list[float]:
    return [first * 0.5**n for n in range(count)]


class _Spectral(_StepRule):
    """For gradient descent: halve Barzilai and Borwein's length until the step pays."""

    previous: tuple[Array, Array] | None = None

    def trials(self, model: Any, cost: float) -> Iterator[_Trial]:
        self.descent = model.descent
        first = 2 * cost / (model.descent @ model.descent)  # no minimum along the line lies further out
        if self.previous:
            step, descent = self.previous
            bend = step @ (descent - model.descent)
            first = step @ step / bend if bend > 0 else first
        return _along(model, model.descent, _halvings(first, 200))

    def accept(self, trial: _Trial, gain_ratio: float) -> None:
        self.previous = trial.step, self.descent


class _Backtracking(_StepRule):
    """For Gauss-Newton: halve the step until it pays.

    Where G is nearly singular, as a network's always is, no useful part of the step may pay. Its weakest
    directions are then damped, for that step alone.
    """

    def trials(self, model: Any, cost: float) -> Iterator[_Trial]:
        for share, count in [(0.0, 5), (1e-9, 5), (1e-6, 5), (1e-3, 200)]:
            self.damping = share * model.scale
            yield from _along(model, _direction(self.method, model, self.damping), _halvings(1.0, count))

    def accept(self, trial: _Trial, gain_ratio: float) -> None:
        self.damping = 0.0


class _GainRatio(_StepRule):
    """Nielsen's rule: the damping follows how well the model predicted the last step."""

    def trials(self, model: Any, cost: float) -> Iterator[_Trial]:
        # G <= 4 H11, so a quarter of the approximated step never overshoots the model.
        lengths = [1.0] if self.method.direction == "exact" else [1.0, 0.5, 0.25]
        self.damping = max(self.damping, _EPSILON * model.scale)
        for refusals in range(1, 40):
            with suppress(np.linalg.LinAlgError):  # rounding made G + b I indefinite: damp more
                yield from _along(model, _direction(self.method, model, self.damping), lengths)
            self.damping *= 2.0**refusals

    def accept(self, trial: _Trial, gain_ratio: float) -> None:
        self.damping *= max(1 / 3, 1 - (2 * min(gain_ratio, 1) - 1) ** 3)


def _step_rule(method: _Method, damping: float, step_length: float | None) -> _StepRule:
    if step_length is None:
        undamped = _Spectral if method.direction == "descent" else _Backtracking
        return (_GainRatio if method.damped else undamped)(method, damping)
    rule = _Fixed(method, damping)
    rule.length = real_number(step_length, "step_length", above=True)
    return rule


def _is_small(step: Array, x: Array, tolerance: float) -> bool:
    return bool(np.linalg.norm(step) <= tolerance * np.linalg.norm(x))


def _search(
    problem: Problem, trials: Iterator[_Trial], x: Array, cost: float, accept_any: bool
) -> tuple[_Trial, float] | bool:
    """The first trial that pays, with its cost. Failing that, whether `x` is a minimum up to rounding."""
    settled = None
    for trial in trials:
        new_cost = problem.cost(x + trial.step)
        if accept_any or cost - new_cost > _ENOUGH * max(trial.predicted, 0):
            return trial, new_cost
        if settled is None:  # the boldest trial tells how much the model saw to gain
            settled = abs(trial.predicted) <= 1e-8 * cost or _is_small(trial.step, x, 1e-8)
        if abs(trial.predicted) <= _EPSILON * cost or _is_small(trial.step, x, _EPSILON):
            break
    return bool(settled)


def minimize(
    problem: Problem,
    start: Array,
    solver: str = "lm",
    *,
    max_iter: int | None = None,
    tol: float = 1e-15,
    damping: float | None = None,
    step_length: float | None = None,
    callback: Callable[[Array, Iteration], Any] | None = None,
) -> Fit:
    """Minimise a problem's cost from the flat vector `start`. The options are those of `least_squares`."""
    method = SOLVERS[one_of(solver, "solver", SOLVERS)]
    limit = method.max_iter if max_iter is None else whole_number(max_iter, "max_iter", 0)
    tol = real_number(tol, "tol")
    first_damping = math.inf if damping is None else real_number(damping, "damping", above=True)
    rule = _step_rule(method, first_damping if method.damped else 0.0, step_length)
    x, cost = start.copy(), problem.cost(start)
    if not math.isfinite(cost):
        raise InputError("the residual is not finite at the starting point; start elsewhere")
    history = [Iteration(0, cost, 0.0, 0.0)]

    def stop(success: bool, reason: str) -> Fit:
        return Fit(x, cost, success, reason, history)

    while len(history) <= limit:
        model = problem.model(x, None if method.direction == "descent" else rule.damping)
        if not np.isfinite(model.descent).all():
            return stop(False, "the Jacobian is not finite")
        if not model.descent.any():
            return stop(True, "the gradient is zero")
        if rule.damping == math.inf:
            rule.damping = 1e-3 * model.scale

        found = _search(problem, rule.trials(model, cost), x, cost, accept_any=step_length is not None)
        if isinstance(found, bool):
            if found or cost <= 1e-24 * history[0].cost:
                return stop(True, "the cost cannot fall further within rounding")
            return stop(False, "no step lowers the cost; if you gave a Jacobian, check it")
        trial, new_cost = found
        if not new_cost < 1e100 * history[0].cost:
            return stop(False, "the iteration diverged; shorten step_length or leave it out")

        fall, x, cost = cost - new_cost, x + trial.step, new_cost
        history.append(Iteration(len(history), cost, rule.damping, trial.length))
        rule.accept(trial, fall / trial.predicted if trial.predicted > 0 else 1.0)
        if callback and callback(x.copy(), history[-1]):
            return stop(False, "the callback asked to stop")
        if cost <= tol**2 * history[0].cost:
            return stop(True, "the residual has shrunk by the factor tol")
        if _is_small(trial.step, x, tol):
            return stop(True, "the step is smaller than tol")
        if max(abs(fall), abs(trial.predicted)) <= tol * cost:
            return stop(True, "the cost changes by less than tol")
    return stop(False, f"max_iter={limit} was reached")
