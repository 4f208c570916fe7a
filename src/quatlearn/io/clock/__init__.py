"""Time: which columns tell it, in what unit, and the grid that lies under it."""
