"""Forecasting rows as they come down a pipe."""

import io
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from quatlearn._core.checks import Array
from quatlearn.cli.workflow.carry import start
from quatlearn.cli.workflow.forecast_log import ForecastLog
from quatlearn.cli.workflow.forecast_table import column_names, forecast_table
from quatlearn.cli.workflow.request import Request
from quatlearn.cli.workflow.stopping import undivided
from quatlearn.errors import InputError
from quatlearn.forecast import Intervals
from quatlearn.io.gaps import Beat
from quatlearn.io.output import as_text
from quatlearn.io.pipe import Pipe
from quatlearn.io.table import Notes, Table


class LiveForecast:
    """Reads up to the first row, and sets the forecaster up. `run` does the rest."""

    def __init__(
        self, source: io.BufferedIOBase, request: Request, resume: Path | None, remark: Callable[[str], None]
    ) -> None:
        self._notes, self._remark, reading = Notes(), remark, request.reading
        self._found = set[str]()
        self._origin: int | None = None  # the number of the next sample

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

    def run(self, out: ForecastLog | IO[str]) -> None:
        """Write each row's forecast at once, until the pipe closes."""
        log = out if isinstance(out, ForecastLog) else None
        if log:
            log.check(column_names(self.carried.channels, self._pipe.clock is not None))
        with ExitStack() as stack:
            sink, needs_header = None if isinstance(out, ForecastLog) else out, True
            for batch in self._pipe.batches(self._notes):
                with undivided():  # so that the model, its date and the file all end on the same row
                    table = as_text(self._advance(log, *batch))
                    if log:
                        if not sink:
                            sink, needs_header = log.open()
                            stack.enter_context(sink)
                        _write(table, sink, needs_header)
                if sink and not log:  # a reader that has stalled must not hold up a stop
                    _write(table, sink, needs_header)
                needs_header = False
                self._pass_on_notes()
        self._pass_on_notes()

    def _advance(
        self, log: ForecastLog | None, values: Array, time: pd.Index | None, dropped: Array, beat: Beat | None
    ) -> pd.DataFrame:
        carried, clock, period = self.carried, self._pipe.clock, None
        with carried.lock:
            if self._origin is None:
                self._origin = carried.first_origin(carried.follow(time, self._notes), log.next_origin if log else 0)
            origins = self._origin + np.arange(len(values)) + dropped.cumsum()
            if beat and clock:
                period = beat.period / clock.unit if clock.unit else pd.Timedelta(seconds=beat.period)
                carried.rate = carried.rate or 1 / beat.period
            forecasts, self._origin = self._forecast(values, dropped), int(origins[-1]) + 1
            carried.reach(time, self._origin)
            carried.has_learnt |= bool(np.isfinite(forecasts.lower).any())
        return forecast_table(forecasts, carried.channels, carried.horizons, origins, time, period)

    def _forecast(self, values: np.ndarray, dropped: np.ndarray) -> Intervals:
        parts, cuts = [], np.flatnonzero(dropped)
        for gap, rows in zip([0, *dropped[cuts]], np.split(values, cuts), strict=True):
            self.carried.skip(gap)
            parts += [self.carried.run(rows)] if len(rows) else []
        return Intervals(*np.concatenate(parts, axis=1))

    def _pass_on_notes(self) -> None:
        found = [line for line in self.carried.remarks() if line not in self._found]
        self._found.update(found)
        for line in self._notes.lines + found:
            self._remark(line)
        self._notes.lines.clear()
        self._notes.warnings.clear()


def _write(table: pd.DataFrame, sink: IO[str], header: bool) -> None:
    sink.write(table.to_csv(header=header, index=False, lineterminator="\n"))
    sink.flush()
