"""`quatlearn fill`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from quatlearn.cli import options
from quatlearn.cli.console import progress, remark, say, show_table
from quatlearn.io.output import check_outputs, write_table


def fill(
    file: options.File,
    columns: Annotated[
        list[str] | None, Option(help="Columns, markers or sensors. May be repeated.", show_default="every vector")
    ] = None,
    gyro: Annotated[str | None, Option(help="A gyroscope's three columns.", show_default="found by name")] = None,
    out: Annotated[Path | None, Option(help="Write the filled columns as CSV, with the filled cells marked.")] = None,
    as_json: options.AsJson = False,
    sheet: options.Sheet = None,
    member: options.Member = None,
    decimal: options.Decimal = None,
    dayfirst: options.DayFirst = None,
    rate: options.Rate = None,
) -> None:
    """Fill the gaps in a recording, and tell what error to expect."""
    from quatlearn.cli.workflow.filling import fill_file
    from quatlearn.cli.workflow.request import Request
    from quatlearn.io.source import Options

    request = Request(columns or [], reading=Options(sheet, member, decimal, dayfirst, rate))
    request.check()
    check_outputs([out], [file])
    with progress() as tell:
        tell("Trying out ways to fill the gaps", 0.0)
        result = fill_file(file, request, gyro)
        if out:
            tell(f"Writing {out}", 0.9)
            write_table(result.table(), out)
    for note in result.notes + ["Add --out FILE to write the filled columns."] * (not out):
        remark(note)
    sensors = result.summary()
    count, gappy = sum(own["filled"] for own in sensors), [own for own in sensors if own["filled"]]
    if as_json:
        print(
            json.dumps(
                {"rows": len(result.given), "filled": count, "sensors": sensors, "notes": result.notes}, indent=2
            )
        )
        return
    say(f"{file.name}: filled {count:,} cells in {len(result.given):,} rows")
    if gappy:
        say("The errors are the RMS of a row in trial gaps of the same lengths, cut where the values are known.\n")
        rows = [
            [
                own["sensor"],
                own["unit"],
                *(f"{own[key]:,}" for key in ("gaps", "longest_gap")),
                *("unknown" if own[key] is None else f"{own[key]:#.3g}" for key in ("expected_error", "line_error")),
            ]
            for own in gappy
        ]
        show_table(["sensor", "unit", "gaps", "longest", "expected error", "of a straight line"], rows, text_columns=2)
