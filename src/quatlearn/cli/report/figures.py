"""The look that all of quatlearn's pictures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from quatlearn.errors import InputError
from quatlearn.io.output import atomic_write

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"]
FORMATS = (".png", ".svg", ".pdf")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be called $x$
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "font.size": 9.5,
    "svg.fonttype": "none",
}


@contextmanager
def styled(width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches. Draw and save it inside the block."""
    with mpl.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"a picture's name must end in {', '.join(FORMATS)}, unlike {path}")
    with atomic_write(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=130)
