"""The command line. Commands import the library inside their bodies, so that --help is instant."""

import typer

from quatlearn.cli.console import user_errors

app = typer.Typer(
    help="Forecast and filter 3-D and 4-D signals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in ():
    app.command()(user_errors(command))


def main() -> None:
    app(prog_name="quatlearn")
