import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import quatlearn as ql
from tests.io.samples import VALUES, lines, write

pytestmark = pytest.mark.filterwarnings("error::quatlearn.ReadWarning")

# Twice a second, across the midnight that tells days from months.
TIMES = pd.date_range("2024-02-01 23:59:50", periods=60, freq="500ms", unit="ns")


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M:%S.%f+00:00",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d.%m.%Y %H:%M:%S,%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %H:%M:%S.%f",
        "%m/%d/%y %I:%M:%S.%f %p",
        "%Y%m%d%H%M%S.%f",
        "%d-%b-%Y %H:%M:%S.%f",
    ],
)
def test_dates(tmp_path, spelling):
    stamps = [stamp.replace(".000000", "") for stamp in TIMES.strftime(spelling)]
    recording = ql.read(write(tmp_path, lines(";", times=stamps)))
    assert (recording.time.tz_localize(None) == TIMES).all() and recording.rate == 2


@pytest.mark.parametrize(
    "stamps",
    [
        TIMES.asi8,
        TIMES.asi8 // 10**3,
        TIMES.asi8 // 10**6,
        TIMES.asi8 / 1e9,
        TIMES.strftime("%H:%M:%S.%f"),
        45000 + np.arange(60) / 172800,
    ],
    ids=["ns", "us", "ms", "s", "time of day", "serial days"],
)
def test_numbers_and_times_of_day(tmp_path, stamps):
    recording = ql.read(write(tmp_path, lines(times=stamps)))
    assert recording.rate == pytest.approx(2) and not recording.dropped.any()


def test_one_name_over_a_date_and_a_time(tmp_path):
    recording = ql.read(write(tmp_path, lines(" ", times=TIMES.strftime("%Y-%m-%d %H:%M:%S.%f"))), ["Ux", "Uy", "Uz"])
    assert (recording.time == TIMES).all()
    assert_allclose(recording.values, VALUES)


def test_a_date_that_could_be_either_is_reported(tmp_path):
    path = write(tmp_path, lines(times=(TIMES + pd.Timedelta("1h")).strftime("03/04/2024 %H:%M:%S.%f")))
    with pytest.warns(ql.ReadWarning, match="day first"):
        assert ql.read(path).time[0].month == 4
    assert ql.read(path, dayfirst=False).time[0].month == 3


def test_dropped_rows_are_gaps(tmp_path):
    content = lines()
    del content[31:36], content[11]
    signal, rows = ql.read(write(tmp_path, content)).evenly_spaced()
    assert np.flatnonzero(np.isnan(signal[:, 0])).tolist() == [10, 30, 31, 32, 33, 34]
    assert_allclose(signal[rows], VALUES[rows])


@pytest.mark.parametrize(
    "stamps",
    [
        np.arange(60) / 10 + np.random.default_rng(1).uniform(-0.03, 0.03, 60),
        np.arange(60) / 10 + 0.09 * (np.arange(60) == 20),
        1_700_000_000 + np.arange(60) // 10,
    ],
    ids=["jitter", "one late", "whole seconds"],
)
def test_uneven_stamps_are_no_gaps(tmp_path, stamps):
    recording = ql.read(write(tmp_path, lines(times=stamps)))
    assert not recording.dropped.any() and recording.rate == pytest.approx(10, rel=0.2)


def test_a_stray_stamp_is_reported_and_makes_no_gap(tmp_path):
    stamps = np.where(np.arange(60) == 40, 0.05, 100 + np.arange(60) / 10)
    with pytest.warns(ql.ReadWarning, match="backwards at line 42"):
        recording = ql.read(write(tmp_path, lines(times=stamps)))
    assert not recording.dropped.any()


def test_a_leap_of_years_takes_no_memory(tmp_path):
    recording = ql.read(write(tmp_path, lines(times=np.arange(60) / 10 + 3e8 * (np.arange(60) > 30))))
    assert len(recording.evenly_spaced(100)[0]) == 160


def test_hhmmss_makes_no_gap_at_the_full_minute_and_keeps_a_real_one(tmp_path):
    content = lines(times=(TIMES + pd.Timedelta("13h")).strftime("%H%M%S.%f"))
    del content[40:43]
    recording = ql.read(write(tmp_path, content))
    assert recording.rate == pytest.approx(2) and recording.dropped.sum() == 3
    assert recording.time[0] == pd.Timedelta("12:59:50")


def test_round_milliseconds_are_not_taken_for_hhmmss(tmp_path):
    assert ql.read(write(tmp_path, lines(times=100 * np.arange(60)))).rate == pytest.approx(10)
