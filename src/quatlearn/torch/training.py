"""quatlearn's solver loop, applied to a PyTorch module."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, jacrev, vmap

from quatlearn._core.checks import Array, whole_number
from quatlearn._core.memory import check_solver_memory
from quatlearn.errors import InputError
from quatlearn.optimize import Fit, GramModel, Iteration, Slope, minimize

Weights = dict[str, Tensor]


@dataclass
class _ModuleProblem:
    """G and r are added up on the module's device. Only they and the weights cross to the host."""

    module: nn.Module
    trained: Weights
    inputs: Tensor
    targets: Tensor
    chunk: int

    @property
    def _like(self) -> Tensor:
        return next(iter(self.trained.values()))

    def weights(self, x: Array) -> Weights:
        parts = self._like.new_tensor(x).split([weight.numel() for weight in self.trained.values()])
        return {name: part.view_as(weight) for (name, weight), part in zip(self.trained.items(), parts, strict=True)}

    def _chunks(self) -> Iterator[tuple[Tensor, Tensor]]:
        for x, y in zip(self.inputs.split(self.chunk), self.targets.split(self.chunk), strict=True):
            if x.isinf().any() or y.isinf().any():
                raise InputError("X or y holds infinity; mark missing values with NaN")
            complete = ~(x.reshape(len(x), -1).isnan().any(1) | y.reshape(len(y), -1).isnan().any(1))
            if complete.any():
                yield x[complete].to(self._like), y[complete].to(self._like)

    def _error(self, weights: Weights, x: Tensor, y: Tensor) -> Tensor:
        output = functional_call(self.module, weights, (x,))
        if output.shape != y.shape:
            raise InputError(f"the module gives rows shaped {tuple(output.shape[1:])}, and y {tuple(y.shape[1:])}")
        return (y - output).flatten()

    def _cost(self, weights: Weights, x: Tensor, y: Tensor) -> Tensor:
        return self._error(weights, x, y).square().sum() / 2

    def cost(self, x: Array) -> float:
        weights = self.weights(x)
        costs = [float(self._cost(weights, *chunk)) for chunk in self._chunks()]
        if not costs:
            raise InputError("there is no row without NaN to learn from")
        return sum(costs)

    def model(self, x: Array, damping: float | None) -> Slope:
        weights = self.weights(x)
        descent = self._like.new_zeros(len(x))
        gram = self._like.new_zeros((0, 0) if damping is None else (len(x), len(x)))
        per_sample = vmap(jacrev(lambda w, x, y: self._error(w, x[None], y[None])), in_dims=(None, 0, 0))
        for chunk in self._chunks():
            descent -= torch.cat([part.flatten() for part in grad(self._cost)(weights, *chunk).values()])
            if damping is not None:
                parts = per_sample(weights, *chunk).values()
                jacobian = torch.cat([part.reshape(chunk[1].numel(), -1) for part in parts], dim=1)
                gram.addmm_(jacobian.T, jacobian)
        on_host = [tensor.cpu().double().numpy() for tensor in (descent, gram)]
        return Slope(on_host[0]) if damping is None else GramModel(*on_host)


def fit(
    module: nn.Module,
    X: Any,
    y: Any,
    solver: str = "lm",
    *,
    max_iter: int = 100,
    chunk: int = 512,
    callback: Callable[[Iteration], Any] | None = None,
    **options: Any,
) -> Fit:
    """Train a module's parameters in place to minimise sum |y - module(X)|^2 / 2.

    Args:
        module: Must treat the rows of a batch independently, and the same way each time. It runs in
            evaluation mode. Parameters with `requires_grad=False` stay as they are.
        X: The inputs, as a tensor on any device or an array. Rows with NaN are left out.
        y: The targets, shaped like the module's output.
        solver: As in `quatlearn.least_squares`. The approximated ones need parameters shaped (..., 4).
        max_iter: The most steps.
        chunk: Rows on the module's device at a time. Memory grows with chunk x outputs x parameters.
        callback: Called with an `Iteration` after each step, when the module holds its weights.
        **options: `tol`, `damping` and `step_length` of `quatlearn.least_squares`.
    """
    trained: Weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    inputs, targets = (data.detach() if isinstance(data, Tensor) else torch.tensor(data.copy()) for data in (X, y))
    if not trained or len(inputs) != len(targets) or not len(inputs):
        raise InputError("fit needs parameters to train, and equally many rows in X and y")
    if solver.endswith("-approx") and any(weight.shape[-1:] != (4,) for weight in trained.values()):
        raise InputError(f"solver={solver!r} needs every parameter to be quaternions, shaped (..., 4); use 'lm'")
    start = nn.utils.parameters_to_vector(trained.values()).detach().cpu().double().numpy()
    rows = min(whole_number(chunk, "chunk"), len(targets)) * targets[0].numel()
    check_solver_memory(len(start), len(start), solver, 0 if solver == "gd" else 16 * rows * len(start))
    problem = _ModuleProblem(module, trained, inputs, targets, chunk)

    def keep(x: Array, iteration: Iteration) -> Any:
        for name, weight in problem.weights(x).items():
            trained[name].copy_(weight)
        return callback and callback(iteration)

    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        with torch.no_grad():
            return minimize(problem, start, solver, max_iter=max_iter, callback=keep, **options)
    finally:
        for part, mode in modes:
            part.training = mode
