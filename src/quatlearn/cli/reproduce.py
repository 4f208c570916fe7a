"""`quatlearn reproduce`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quatlearn.cli.console import progress, say, show_table
from quatlearn.io.output import check_outputs


class Paper(StrEnum):
    xu2017 = "xu2017"
    jahanchahi2012 = "jahanchahi2012"


def reproduce(
    paper: Annotated[Paper, Argument(show_default=False)],
    out: Annotated[Path, Option(help="The folder for the picture and its numbers.")] = Path(),
    quick: Annotated[bool, Option("--quick", help="A rough run in a few seconds.")] = False,
) -> None:
    """Redraw a paper's Figure 1, and write its numbers as CSV."""
    out.mkdir(parents=True, exist_ok=True)
    check_outputs([out / f"{paper}_figure1.png"], [])
    with progress() as tell:
        summary = import_module(f"quatlearn.cli.experiments.{paper}").reproduce(out, quick, tell)
    rows = [
        [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in summary.itertuples(index=False)
    ]
    show_table(list(summary.columns), rows)
    say(f"\nWrote {', '.join(str(path) for path in sorted(out.glob(f'{paper}_*')))}")
