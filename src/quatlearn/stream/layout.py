"""The shapes of a model's samples."""

from typing import Any, NamedTuple, Self

from quatlearn._core.checks import whole_number
from quatlearn.errors import InputError


class Shapes(NamedTuple):
    inputs: tuple[int, ...]
    targets: tuple[int, ...]

    def describe(self) -> dict[str, Any]:
        return {"inputs": list(self.inputs), "targets": list(self.targets)}

    @classmethod
    def described(cls, description: dict[str, Any]) -> Self:
        shapes = [tuple(whole_number(n, "an axis", 0) for n in description[side]) for side in ("inputs", "targets")]
        if any(shape != (0,) and (len(shape) > 2 or shape[-1:] not in ((3,), (4,)) or 0 in shape) for shape in shapes):
            raise InputError("the saved state's layout does not fit the model")
        return cls(*shapes)

    def __str__(self) -> str:
        return f"samples shaped {self.targets}" + (f" from inputs shaped {self.inputs}" if all(self.inputs) else "")
