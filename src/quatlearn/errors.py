"""The errors that quatlearn raises on purpose. Each message names the cause and the remedy."""


class InputError(ValueError):
    """An argument, an array or a file cannot be used. No model state has changed."""


class DivergenceError(ArithmeticError):
    """A learner's weights ran away, most often because its step is too long for the data."""
