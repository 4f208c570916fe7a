"""Many independent filters in one call, on threads."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, as_vectors, whole_number
from quatlearn._core.compiling import WORK_PER_CALL
from quatlearn._core.model import Model, State
from quatlearn.errors import DivergenceError, InputError
from quatlearn.filters.base import AdaptiveFilter, FilterResult

MAX_MEMBERS = 100_000


class FilterBank(Model):
    """Copies of one filter, each on signals of its own. Signals are (n, members, [sensors,] 4).

    The first call fixes the number of members. Results equal those of the filters run one by one.

    Args:
        template: The filter that every member starts as a copy of.
        threads: How many filters run at once. By default, one per core.

    Attributes:
        members: The filters, in the order of the signals' second axis.
    """

    def __init__(self, template: AdaptiveFilter, threads: int | None = None) -> None:
        if not isinstance(template, AdaptiveFilter):
            raise InputError(f"template must be a filter such as QRLS(taps=4), not {template!r}")
        self.template = copy.copy(template)
        self.threads = None if threads is None else whole_number(threads, "threads", 1, 1024)
        self.members: list[AdaptiveFilter] = []

    def run(self, x: ArrayLike, d: ArrayLike, *, adapt: bool = True) -> FilterResult:
        """Run every member on its own input and target. A call that fails changes no member."""
        inputs = as_vectors(x, "x", (3, 4), largest=None)  # the members look for infinity, each on its thread
        targets = as_vectors(d, "d", (3, 4), largest=None if adapt else np.inf)
        if inputs.shape[:2] != targets.shape[:2]:
            raise InputError(f"x and d must agree in samples and members, not {inputs.shape} and {targets.shape}")
        members = [copy.copy(member) for member in self._members_for(inputs)]  # kept only if all goes well
        output, error = np.empty(targets.shape), np.empty(targets.shape)

        def advance(index: int, rows: slice) -> None:
            member, own_x, own_d = members[index], inputs[rows, index], targets[rows, index]
            member._fix_shapes(own_x.shape[1:], own_d.shape[1:])
            try:
                result = member._stream(own_x, own_d if adapt else own_d * np.nan, False, rows.start)
            except DivergenceError as failure:
                raise DivergenceError(f"Member {index}: {failure}", failure.sample, failure.stable_step) from None
            output[rows, index] = result.output
            error[rows, index] = result.error if adapt else own_d - result.output

        for index in range(len(members)):
            advance(index, slice(0, 0))  # fixes the shapes, on which the work per sample depends
        self._spread(advance, len(members), len(inputs), members[0]._work_per_sample())
        self.members = members
        return FilterResult(output, error)

    def update(self, x: ArrayLike, d: ArrayLike) -> FilterResult:
        """`run` for a single sample, which has no time axis."""
        result = self.run(as_floats(x, "x")[None], as_floats(d, "d")[None])
        return FilterResult(result.output[0], result.error[0])

    def predict(self, x: ArrayLike) -> Array:
        """Every member's `predict`. Changes nothing."""
        inputs = as_vectors(x, "x", (3, 4))
        members = enumerate(self._members_for(inputs))
        return np.stack([member.predict(inputs[:, index]) for index, member in members], axis=1)

    @property
    def weights(self) -> Array:
        """The members' weights along a new first axis."""
        return np.array([member.weights for member in self.members])

    def get_state(self) -> State:
        return {"members": [member.get_state() for member in self.members]} if self.members else {}

    def set_state(self, state: State) -> None:
        members = []
        for member_state in state.get("members", []):
            members.append(copy.copy(self.template))
            members[-1].set_state(member_state)
        self.members = members

    def _members_for(self, inputs: Array) -> list[AdaptiveFilter]:
        count = whole_number(inputs.shape[1], "the number of members", 1, MAX_MEMBERS)
        if self.members and count != len(self.members):
            raise InputError(f"this bank has {len(self.members)} members, but x has {count} on its second axis")
        return self.members or [self.template] * count

    def _spread(self, advance: Callable[[int, slice], None], count: int, length: int, work: int) -> None:
        """Hand out short jobs, so that Ctrl-C never waits long for the running ones."""
        block = min(max(WORK_PER_CALL // work, 1), 16384)
        with ThreadPoolExecutor(self.threads or cpu_count()) as pool:
            for start in range(0, length, block):
                list(pool.map(advance, range(count), [slice(start, start + block)] * count))
