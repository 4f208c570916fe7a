"""What keeps a learner safe. Every threshold is a ratio, so no unit of x or d matters."""

from quatlearn.learners.guard.stage import Guard

__all__ = ["Guard"]
