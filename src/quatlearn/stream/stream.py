"""What the stages of a forecaster share."""

from typing import ClassVar

from quatlearn._core.parts import Matrix, Part, Vector, Working
from quatlearn.stream.engine import Port
from quatlearn.stream.rings import at, ring


class Stream(Part):
    """A signal without gaps or wild jumps. Each array is a ring: `at(stream.path, t)` is the row of sample t."""

    REACH: ClassVar[int] = 16  # any stage may look back so far

    port: Port
    channels: int
    width: int  # of each of its sensors
    value: Working[Matrix]  # the signal with its gaps bridged; NaN before a channel's first observation
    path: Working[Matrix]  # the running sum of its shortened steps, which is all that the experts learn from
    age: Working[Matrix]  # samples since the channel was last observed
    alive: Working[Matrix]  # 1 unless the channel has long been missing or constant
    usable: Working[Vector]  # 1 if the sample may be learnt from
    unbroken: Working[Vector]  # samples since the start, a long gap or a jump

    def __init__(self, port: Port, sensors: int, width: int, reach: int) -> None:
        """Stages may look back `reach` samples."""
        reach = max(reach, self.REACH)
        self.port, self.channels, self.width = port, sensors * width, width
        self.value, self.path, self.age, self.alive = (ring(reach, self.channels) for _ in range(4))
        self.usable, self.unbroken = ring(reach), ring(reach)

    def samples(self, n: int) -> range:
        """The numbers of the n samples in hand."""
        return self.port.samples(n)

    def change(self, t: int, span: int, channel: int) -> float:
        """From sample t - span to t."""
        return at(self.path, t)[channel] - at(self.path, t - span)[channel]

    def is_known(self, t: int, span: int) -> bool:
        """Whether that change may be learnt from."""
        return at(self.usable, t) * at(self.usable, t - span) > 0
