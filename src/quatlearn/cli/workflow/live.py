"""Forecasting rows as they come down a pipe."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from quatlearn.cli.workflow.carry import start
from quatlearn.cli.workflow.forecast_table import forecast_table
from quatlearn.cli.workflow.request import Request
from quatlearn.errors import InputError
from quatlearn.forecast import Intervals
from quatlearn.io.output import as_text
from quatlearn.io.pipe import Pipe
from quatlearn.io.table import Notes, Table


class LiveForecast:
    """Reads up to the first row, and sets the forecaster up. `run` does the rest."""

    def __init__(
        self, source: io.BufferedIOBase, request: Request, resume: Path | None, remark: Callable[[str], None]
    ) -> None:
        self._notes, self._remark, reading = Notes(), remark, request.reading

        def choose(table: Table) -> list[int]:
            if not request.columns and table.names[0] == "0" and len(table.names) > 3:
                raise InputError("it has no header, and one row cannot show which column is time; give --columns")
            return request.choose(table, self._notes)

        self._pipe = pipe = Pipe(source, choose, reading.get("decimal"), reading.get("dayfirst"))
        names, first_rows = (
            [pipe.table.names[at] for at in pipe.chosen],
            pipe.table.preview[pipe.chosen].to_numpy(float),
        )
        self.carried = start(request, names, first_rows, reading.get("rate") or pipe.table.rate, resume, self._notes)

    def run(self, sink: IO[str]) -> None:
        """Write each row's forecast at once, until the pipe closes."""
        carried, clock, count = self.carried, self._pipe.clock, 0
        for values, time, dropped, beat in self._pipe.batches(self._notes):
            if not count:
                carried.follow(time, self._notes)
            origins = count + np.arange(len(values)) + dropped.cumsum()
            period = None
            if beat and clock:
                period = beat.period / clock.unit if clock.unit else pd.Timedelta(seconds=beat.period)
                carried.rate = carried.rate or 1 / beat.period
            table = forecast_table(
                self._forecast(values, dropped), carried.channels, carried.horizons, origins, time, period
            )
            carried.reach(time)
            as_text(table).to_csv(sink, header=not count, index=False, lineterminator="\n")
            sink.flush()
            count = origins[-1] + 1
            self._pass_on_notes()
        self._pass_on_notes()

    def _forecast(self, values: np.ndarray, dropped: np.ndarray) -> Intervals:
        carried, parts = self.carried, []
        signal, cuts = carried.channels.to_signal(values), np.flatnonzero(dropped)
        for gap, rows in zip([0, *dropped[cuts]], np.split(signal, cuts), strict=True):
            carried.forecaster.run(np.full((min(gap, carried.longest_gap), *signal.shape[1:]), np.nan))
            parts.append(carried.forecaster.run_intervals(rows))
        return Intervals(*np.concatenate(parts, axis=1).reshape(3, len(signal), -1, *signal.shape[1:]))

    def _pass_on_notes(self) -> None:
        for line in self._notes.lines:
            self._remark(line)
        self._notes.lines.clear()
        self._notes.warnings.clear()
