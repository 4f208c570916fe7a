"""The experts that learn nothing: the signal stays where it is, or returns to a running mean."""

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import kernel
from quatlearn.forecast.intake import Block

_MEMORIES = (0.0, 0.5, 0.9, 0.99)  # 0 is persistence


@kernel
def _run_means(path: Array, start: int, means: Array, forecasts: Array, first: int) -> None:
    for t in range(len(path)):
        for expert, memory in enumerate(_MEMORIES):
            keep = min(memory, 1 - 1 / (start + t + 1))
            for c in range(path.shape[1]):
                distance = keep * (means[expert, c] - path[t, c])
                means[expert, c] = path[t, c] + distance
                for index in range(forecasts.shape[1]):
                    forecasts[t, index, c, first + expert] = distance


class RunningMeans:
    def __init__(self, channels: int) -> None:
        self.kinds = ["running mean" if memory else "persistence" for memory in _MEMORIES]
        self.state = {"means": np.zeros((len(_MEMORIES), channels))}

    def run(self, block: Block, forecasts: Array, first: int) -> None:
        _run_means(block.path, block.start, self.state["means"], forecasts, first)
