import io
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import quatlearn as ql
from quatlearn.cli.workflow.live import LiveForecast
from quatlearn.cli.workflow.request import Request


class Trickle(io.BufferedIOBase):
    """A pipe that hands over one piece a read."""

    def __init__(self, pieces):
        self.pieces = iter(pieces)

    def read1(self, size):
        return next(self.pieces, "").encode()


def live(pieces, **options):
    sink, remarks = io.StringIO(), []
    LiveForecast(Trickle(pieces), Request(horizons=["2"], **options), None, remarks.append).run(sink)
    return pd.read_csv(io.StringIO(sink.getvalue())), remarks


def test_a_pipe_gives_what_the_file_gives(cli, frame, saved, tmp_path):
    path = saved(frame.drop(range(100, 104)))
    cli("forecast", path, "--horizon", 2, "--out", tmp_path / "out.csv")
    expected, text = pd.read_csv(tmp_path / "out.csv"), path.read_text()
    whole = pd.read_csv(io.StringIO(cli("forecast", "-", "--horizon", 2, stdin=text).stdout))
    pd.testing.assert_frame_equal(whole, expected)
    in_pieces, _ = live(text[start : start + 131] for start in range(0, len(text), 131))
    assert_allclose(in_pieces.select_dtypes("number"), expected.select_dtypes("number"))


def test_a_loggers_preamble_and_its_faults_line_by_line():
    lines = [
        '"TOA5","6843","CR3000","6843","24006"',
        '"TIMESTAMP","RECORD","Ux","Uy","Uz"',
        '"TS","RN","m/s","m/s","m/s"',
    ]
    lines += [f'"2025-01-01 00:00:{row:02}",{row},{row},{ {5: "1.2.3", 6: -9999}.get(row, 0.5) },0' for row in range(9)]
    table, remarks = live([*(line + "\r\n" for line in lines), '"2025-01-01 00:'])
    assert table["Ux"].tolist() == list(range(9)) and (table["Uy"] == 0.5).all()
    assert "line 9" in " ".join(remarks) and "cut off" in remarks[-1]


def test_a_decimal_comma_that_the_first_row_does_not_show():
    assert live(["0;0;0\n", "0,5;1,5;2\n"])[0].iloc[1, 2:5].tolist() == [0.5, 1.5, 2]


@pytest.mark.parametrize(("text", "cause"), [("", "nothing came"), ("0.0,1,2,3\n", "give --columns")])
def test_a_pipe_that_cannot_be_understood(cli, text, cause):
    result = cli("forecast", "-", stdin=text)
    assert result.exit_code == 2 and cause in result.stderr


def test_memory_stays_constant(rng):
    sizes = []

    def pieces():
        for _ in range(40):
            sizes.append(tracemalloc.get_traced_memory()[0])
            yield pd.DataFrame(rng.normal(size=(100, 3))).to_csv(header=False, index=False)

    with open(os.devnull, "w") as sink:  # noqa: PTH123
        tracemalloc.start()
        LiveForecast(Trickle(pieces()), Request(), None, print).run(sink)
        tracemalloc.stop()
    assert sizes[-1] - sizes[15] < 100_000  # the rows in between make 250 kB of forecasts


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
def test_each_forecast_is_written_at_once_and_a_stop_saves_the_model(tmp_path):
    command = [sys.executable, "-m", "quatlearn", "forecast", "-", "--horizon", "1", "--save", tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write("x,y,z\n1,2,3\n")
        assert process.stdout.readline().startswith("origin,target,x,y,z")
        for row in range(3):
            assert np.array(process.stdout.readline().split(",")[:3], float).tolist() == [row, row + 1, row + 1]
            process.stdin.write(f"{row + 2},2,3\n")
        process.stdout.readline()
        process.terminate()
        process.wait()
    assert ql.load(tmp_path / "model").samples_seen == 4
