"""Ways to change weights from a regressor and an error, and the guard that goes around them."""
