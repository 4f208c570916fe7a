"""How commands talk: results on standard output; remarks, progress and errors on standard error."""

import functools
import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import typer
from rich.console import Console

from quatlearn.cli.workflow.stopping import Stopped, stoppable
from quatlearn.cli.workflow.warming import helpers
from quatlearn.errors import DivergenceError, InputError

BAD_INPUT = 2
_PATIENCE = 4.0  # seconds between two words on compiling

# Called with what is being done and the finished share of the whole work, from 0 to 1.
Report = Callable[[str, float], None]


def _console(*, stderr: bool, **options: Any) -> Console:
    # Markup is off, since column and file names are the user's text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, **options)


def say(text: str) -> None:
    """Print a line of the result."""
    _console(stderr=False).print(text, soft_wrap=True)


def remark(text: str) -> None:
    """Tell the user something that is no part of the result."""
    _console(stderr=True).print(text, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print a table whose first columns are text and whose others are numbers. Nothing is cut short."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(name, justify="left" if position < text_columns else "right")
    for row in rows:
        table.add_row(*row)
    _console(stderr=False, width=10_000).print(table)


@contextmanager
def compile_notice(forecasts: bool) -> Iterator[None]:
    """Say so if kernels have to be compiled, and how far that has come. `forecasts` calls for help with it."""
    from numba.core import event

    class Notice(event.Listener):
        depth = done = 0
        told = 0.0

        def on_start(self, _: event.Event) -> None:
            self.depth += 1
            if not self.told:
                self.told = time.monotonic()
                remark("Compiling for this machine, which takes up to a minute on the first run.")
                started.enter_context(helpers() if forecasts else nullcontext())

        def on_end(self, _: event.Event) -> None:
            self.depth -= 1
            self.done += not self.depth
            if not self.depth and time.monotonic() > self.told + _PATIENCE:
                self.told = time.monotonic()
                remark(f"Compiled {self.done} kernels so far.")

    with ExitStack() as started, event.install_listener("numba:compile", Notice()):
        yield


@contextmanager
def progress(forecasts: bool = False) -> Iterator[Report]:
    """Show progress as a bar on a terminal and as a line a stage elsewhere, and say so when compiling."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = _console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=1.0)

    def report(stage: str, share: float) -> None:
        if not console.is_terminal and stage != bar.tasks[0].description:
            remark(f"[{share:4.0%}] {stage}")
        bar.update(task, description=stage, completed=share)

    with compile_notice(forecasts), bar if console.is_terminal else nullcontext():
        yield report


def user_errors(command: Callable[..., None]) -> Callable[..., None]:
    """End a command that meets bad input with one message and status 2."""

    @functools.wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        for stream in (sys.stdout, sys.stderr):  # a console may lack a letter of a column's name
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            with stoppable():
                command(*args, **kwargs)
        except Stopped as stop:
            raise typer.Exit(stop.status) from None
        except BrokenPipeError:
            raise  # the reader has left, and Typer ends quietly
        except (InputError, DivergenceError, OSError) as error:
            about_file = isinstance(error, OSError) and error.filename
            remark(f"Error: {error.filename}: {error.strerror}" if about_file else f"Error: {error}")  # type: ignore[union-attr]
            raise typer.Exit(BAD_INPUT) from None

    return guarded
