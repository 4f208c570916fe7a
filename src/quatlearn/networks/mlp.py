"""The quaternion multilayer perceptron, as a scikit-learn regressor."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, named_order, one_of, real_number, whole_number
from quatlearn._core.memory import check_solver_memory
from quatlearn._core.model import State, fill_arrays
from quatlearn._core.rows import Rows, column_moments, is_dask, rows_of
from quatlearn._regressor import QuaternionRegressor
from quatlearn.errors import DivergenceError, InputError
from quatlearn.linearity import involution_count
from quatlearn.networks.activations import ACTIVATIONS
from quatlearn.networks.architecture import Architecture, RealNetwork
from quatlearn.networks.backprop import run_epoch
from quatlearn.networks.problem import NetworkProblem, Scaling
from quatlearn.networks.watch import Progress, Watch
from quatlearn.optimize import SOLVERS, minimize

_JACOBIAN_ROWS = 2048  # in one piece: enough for BLAS to reach its speed


class QuaternionMLP(QuaternionRegressor):
    """A feedforward quaternion network with split activations, Xu (8).

    Args:
        hidden: Quaternion units in each hidden layer.
        solver: "lm", "lm-approx", "gn" or "gn-approx", as in `least_squares`, or "gd" for QGD and QBP.
        max_iter: The most iterations; for "gd", passes over the data.
        random_state: Seeds the first weights and the shuffling. NumPy's global generator is left alone.
        linearity: "strict", "semi" or "wide" layers. Wide ones make a real MLP with 4 x hidden units.
        linear_path: The linearity of a direct path from input to output, or None for no path.
        activation: "tanh", "logistic", "relu" or "identity", applied to each component.
        output_activation: The same for the output layer.
        neuron: "linear" sums w x. "geometric" sums w x w* / |w|, which with "gd" is GQBP.
        scale: Standardise every channel of X and y on the training rows, so that any units will do.
        weight_decay: Adds weight_decay |parameters|^2 to the sum of squared scaled errors. More gives a
            smoother fit; try 0.1 to 10 on noisy data.
        validation_fraction: The share of rows, taken from the end, that is not trained on. The weights
            that do best on it are kept.
        patience: Stop after this many iterations without a better validation loss.
        tol: Stop when the loss or the weights change by less than this share.
        learning_rate: For "gd", Xu's alpha.
        batch_size: For "gd", the samples whose mean gradient makes one step. None is all of them.
        shuffle: For "gd", whether each pass takes the rows in a new random order.
        damping: The first b of the "lm" solvers; see `least_squares`, also for `step_length`.
        step_length: Take every step at this length, with the damping fixed.
        precision: "mixed" forms J'J in float32 while the damping dwarfs the rounding. "double" never does.
        warm_start: Let `fit` go on from the present weights and scaling.

    Attributes:
        parameters_: All weights as (p, 4), in the order of `coefs_` and `intercepts_` interleaved.
        loss_curve_: Half the mean squared scaled error, with the decay term, after each iteration.
        validation_curve_: The same on the validation rows, without the decay term.
        stop_reason_: Why the last fit ended.
    """

    architecture_: Architecture
    scaling_: Scaling
    parameters_: Array

    def __init__(
        self,
        hidden: Sequence[int] = (11,),
        solver: str = "lm",
        max_iter: int = 100,
        random_state: int | None = None,
        *,
        linearity: str = "strict",
        linear_path: str | None = None,
        activation: str = "tanh",
        output_activation: str = "identity",
        neuron: str = "linear",
        scale: bool = True,
        weight_decay: float = 0.0,
        validation_fraction: float = 0.0,
        patience: int = 20,
        tol: float = 1e-10,
        learning_rate: float = 0.01,
        batch_size: int | None = 1,
        shuffle: bool = True,
        damping: float | None = None,
        step_length: float | None = None,
        precision: str = "mixed",
        warm_start: bool = False,
    ) -> None:
        # scikit-learn wants the arguments kept as they are, and checked only in fit.
        self.hidden = hidden
        self.solver = solver
        self.max_iter = max_iter
        self.random_state = random_state
        self.linearity = linearity
        self.linear_path = linear_path
        self.activation = activation
        self.output_activation = output_activation
        self.neuron = neuron
        self.scale = scale
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.tol = tol
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.damping = damping
        self.step_length = step_length
        self.precision = precision
        self.warm_start = warm_start

    def fit(self, X: ArrayLike, y: ArrayLike, callback: Progress | None = None) -> Self:
        """Train on X (n, inputs, 4) and y (n, 4) or (n, outputs, 4).

        `callback(iteration, loss)` is called after each iteration; a true result ends the training.
        """
        inputs, targets = self._training_data(X, y)
        shapes = inputs.shape[1:], targets.shape[1:]
        architecture = self._architecture(*shapes)
        outputs = 4 * architecture.sizes[-1]
        piece = max(_JACOBIAN_ROWS // outputs, 1)
        jacobian_bytes = 0 if self.solver == "gd" else 16 * architecture.size * outputs * min(piece, len(inputs))
        check_solver_memory(architecture.size, outputs * len(inputs), self.solver, jacobian_bytes)
        if self.solver == "gd" and (is_dask(inputs) or is_dask(targets)):
            raise InputError("solver='gd' visits the rows one by one; use solver='lm' with Dask arrays")
        held = math.ceil(real_number(self.validation_fraction, "validation_fraction", 0, 0.9) * len(inputs))
        cut = whole_number(len(inputs) - held, "the number of rows left for training")
        seed = None if self.random_state is None else whole_number(self.random_state, "random_state", 0)
        generator, rows = np.random.default_rng(seed), rows_of(inputs[:cut], targets[:cut], piece)

        with rows.in_parallel():
            if self.warm_start and self.__sklearn_is_fitted__():
                if (architecture, shapes) != (self.architecture_, (self.input_shape_, self.target_shape_)):
                    raise InputError("warm_start needs the layers and the data's shape of the last fit")
                scaling, parameters = self.scaling_, self.parameters_.flatten()
            else:
                scaling, parameters = self._scaling(rows, outputs), architecture.random_parameters(generator)
            mixed = one_of(self.precision, "precision", ("mixed", "double")) == "mixed"
            problem = NetworkProblem(architecture, scaling, rows, real_number(self.weight_decay, "weight_decay"), mixed)
            held_out = (
                NetworkProblem(architecture, scaling, rows_of(inputs[cut:], targets[cut:], piece)) if held else None
            )
            watch = Watch(parameters, held_out, whole_number(self.patience, "patience"), callback)
            if self.solver == "gd":
                reason = self._descend(problem, parameters, watch, generator)
            else:
                reason = self._minimize(problem, parameters, watch)

        self.input_shape_, self.target_shape_ = shapes
        self._take_order(named_order(y))
        self.architecture_, self.scaling_, self.parameters_ = architecture, scaling, watch.best.reshape(-1, 4)
        self.loss_curve_, self.validation_curve_ = watch.losses, watch.validation_losses
        self.stop_reason_ = watch.reason or reason
        return self

    @property
    def n_iter_(self) -> int:
        """The iterations of the last fit."""
        return len(self.loss_curve_)

    @property
    def coefs_(self) -> list[Array]:
        """Views of each layer's weights, (units, inputs, [involutions,] 4), and then of the linear path's."""
        weights = (link.weights_in(self.parameters_.ravel()) for link in self.architecture_.links)
        return [w[:, :, 0] if w.shape[2] == 1 else w for w in weights]

    @property
    def intercepts_(self) -> list[Array]:
        """Views of each layer's biases, (units, 4)."""
        return [self.parameters_.ravel()[k.bias].reshape(-1, 4) for k in self.architecture_.links if k.has_bias]

    def get_state(self) -> State:
        if not self.__sklearn_is_fitted__():
            return {}
        return {
            **self._layout_state(),
            "architecture": asdict(self.architecture_),
            "parameters": self.parameters_.copy(),
            "centre": self.scaling_.centre.copy(),
            "spread": self.scaling_.spread.copy(),
            "loss_curve": np.array(self.loss_curve_),
            "validation_curve": np.array(self.validation_curve_),
            "stop_reason": self.stop_reason_,
        }

    def set_state(self, state: State) -> None:
        self._forget()
        if not state:
            return
        architecture = Architecture(**{**state["architecture"], "sizes": tuple(state["architecture"]["sizes"])})
        columns = 4 * (architecture.sizes[0] + architecture.sizes[-1])
        parameters, scaling = np.empty((architecture.size // 4, 4)), Scaling(*np.empty((2, columns)))
        fill_arrays({"parameters": parameters, **scaling._asdict()}, state)
        self.architecture_, self.scaling_, self.parameters_ = architecture, scaling, parameters
        self.loss_curve_, self.validation_curve_ = (state["loss_curve"].tolist(), state["validation_curve"].tolist())
        self.stop_reason_ = state["stop_reason"]
        self.input_shape_, self.target_shape_ = tuple(state["input_shape"]), tuple(state["target_shape"])
        self._take_order(state.get("target_order"))

    def _predict_flat(self, x: Array) -> Array:
        network = RealNetwork(self.architecture_, self.parameters_.ravel())
        return self.scaling_.restore(network.forward(self.scaling_.inputs(x))[-1])

    def _architecture(self, input_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> Architecture:
        one_of(self.solver, "solver", SOLVERS)
        geometric = one_of(self.neuron, "neuron", ("linear", "geometric")) == "geometric"
        if geometric and (self.solver, self.linearity, self.linear_path) != ("gd", "strict", None):
            raise InputError("neuron='geometric' needs solver='gd', linearity='strict' and no linear_path")
        hidden = [whole_number(units, "a layer in hidden") for units in np.ravel(self.hidden).tolist()]
        return Architecture(
            sizes=(math.prod(input_shape[:-1]), *hidden, math.prod(target_shape[:-1])),
            involutions=involution_count(self.linearity),
            path_involutions=0 if self.linear_path is None else involution_count(self.linear_path),
            activation=one_of(self.activation, "activation", ACTIVATIONS),
            output_activation=one_of(self.output_activation, "output_activation", ACTIVATIONS),
            geometric=geometric,
        )

    def _scaling(self, rows: Rows, outputs: int) -> Scaling:
        _, centre, spread = column_moments(rows)
        for side in (spread[:-outputs], spread[-outputs:]):
            side[side == 0] = side.max() or 1  # a constant channel has no scale of its own
        scaled = np.full(len(centre), bool(self.scale))
        # A bounded output could not reach standardised targets; they are taken to lie in its range.
        scaled[-outputs:] &= self.output_activation == "identity"
        return Scaling(np.where(scaled, centre, 0.0), np.where(scaled, spread, 1.0))

    def _minimize(self, problem: NetworkProblem, parameters: Array, watch: Watch) -> str:
        options = {name: getattr(self, name) for name in ("max_iter", "tol", "damping", "step_length")}
        return minimize(
            problem,
            parameters,
            self.solver,
            callback=lambda x, iteration: watch.should_stop(x, iteration.cost / problem.count),
            **options,
        ).reason

    def _descend(self, problem: NetworkProblem, parameters: Array, watch: Watch, generator: np.random.Generator) -> str:
        rate, size = real_number(self.learning_rate, "learning_rate", above=True), len(problem.rows)
        batch = size if self.batch_size is None else min(whole_number(self.batch_size, "batch_size"), size)
        first_cost = problem.cost(parameters)
        for epoch in range(whole_number(self.max_iter, "max_iter", 0)):
            order = generator.permutation(size) if self.shuffle else np.arange(size)
            decay = problem.decay / problem.count
            run_epoch(problem.architecture, parameters, problem.scaling, problem.rows, order, batch, rate, decay)
            cost = problem.cost(parameters) if np.abs(parameters).max() < 1e100 else math.inf
            if not cost <= 1e6 * first_cost:
                raise DivergenceError(f"training diverged in pass {epoch + 1}; lower learning_rate={rate:g}")
            if watch.should_stop(parameters, cost / problem.count):
                break
        return f"max_iter={self.max_iter} was reached"
