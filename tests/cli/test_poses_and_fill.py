import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quatlearn as ql
from quatlearn.io.text.rows import EXACT
from tests.forecast.motions import motion

TIMES = np.arange(600) / 60
POSITION, ORIENTATION = motion(TIMES)
LAST = np.hstack([POSITION, ql.to_scalar_last(ORIENTATION)])
EUROC = "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], v_RS_R_x [m s^-1], v_RS_R_y [m s^-1], v_RS_R_z [m s^-1]"  # noqa: E501
# The header, the separator, the stamps, the seconds in one of their units, and the columns.
LOGS = {
    "TUM": ("# timestamp tx ty tz qx qy qz qw", " ", 1.3e9 + TIMES, 1, LAST),
    "TUM without names": ("", " ", 1.3e9 + TIMES, 1, LAST),
    "EuRoC": (
        EUROC,
        ",",
        14 * 10**17 + np.rint(TIMES * 1e9).astype(int),
        1e-9,
        np.hstack([POSITION, ORIENTATION, 2 * POSITION]),
    ),
    "Unity": ("Time,PosX,PosY,PosZ,RotX,RotY,RotZ,RotW", ",", TIMES, 1, LAST),
    "Unity with ticks": (
        "timestamp,x,y,z,qx,qy,qz,qw",
        ",",
        6385 * 10**14 + np.rint(TIMES * 1e7).astype(int),
        1e-7,
        LAST,
    ),
}


def pose_log(folder, header, separator, stamps, _, values):
    rows = (
        separator.join(map(str, [stamp, *row])) for stamp, row in zip(stamps.tolist(), values.tolist(), strict=True)
    )
    (folder / "log").write_text("\n".join([header, *rows, ""]))
    return folder / "log"


@pytest.mark.parametrize("name", LOGS)
def test_the_pose_is_found_and_20ms_means_20ms(cli, tmp_path, name):
    path = pose_log(tmp_path, *LOGS[name])
    found = json.loads(cli("forecast", path, "--horizon", "20ms", "--json", "--out", tmp_path / "out").stdout)
    assert (
        found["horizon_s"] == 0.02
        and found["models"]["auto"]["distance"] < found["models"]["constant_velocity"]["distance"]
    )
    table = pd.read_csv(tmp_path / "out")
    assert_allclose((table["target_time"] - table["origin_time"]) * LOGS[name][3], 0.02, atol=1e-6)
    assert_allclose(table.iloc[300:, 3:], np.hstack(motion(TIMES[300:] + 0.02)), atol=1e-3)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(cli("forecast", "-", "--horizon", "20ms", stdin=path.read_text()).stdout)), table
    )


def test_poses_have_a_report_and_a_model_that_resumes(cli, tmp_path):
    path, model = pose_log(tmp_path, *LOGS["EuRoC"]), tmp_path / "model"
    result = cli("forecast", path, "--horizon", "50ms,0.1s", "--save", model, "--report", tmp_path / "page")
    assert "distance (mm)" in result.stdout and "100 ms ahead" in (tmp_path / "page").read_text()
    again = json.loads(cli("forecast", pose_log(tmp_path, *LOGS["Unity"]), "--resume", model, "--json").stdout)
    assert [each["horizon_s"] for each in again["horizons"]] == [0.05, 0.1]
    assert "--horizon 50ms" in cli("inspect", path).stdout
    assert json.loads(cli("forecast", path, "--json").stdout)["columns"] == ["RotW", "RotX", "RotY", "RotZ"]


@pytest.mark.parametrize("columns", [[], ["--columns", "x,y,z"]])
def test_a_horizon_in_seconds_does_not_rest_on_a_guessed_unit(cli, tmp_path, columns):
    path = pose_log(tmp_path, LOGS["Unity with ticks"][0], ",", np.arange(600) * 167, 1, LAST)
    result = cli("forecast", path, "--horizon", "50ms", *columns)
    assert result.exit_code == 2 and "--rate" in result.stderr
    assert (
        json.loads(cli("forecast", path, "--horizon", "50ms", "--rate", 60, "--json", *columns).stdout)["horizon"] == 3
    )


def test_fill_marks_its_cells_and_puts_dropped_rows_back(cli, frame, saved, tmp_path):
    given = frame.assign(Ts=np.nan, Uz=frame["Uz"] / 3).drop(range(100, 104))
    given.loc[300:305, "Ux"] = np.nan
    result = cli("fill", saved(given), "--columns", "Ux,Uy,Uz,Ts", "--out", tmp_path / "out", "--json")
    table, (sensor,) = (
        pd.read_csv(tmp_path / "out", parse_dates=["time"], **EXACT),
        json.loads(result.stdout)["sensors"],
    )
    assert (table["time"] == frame["time"]).all() and table.filter(like="filled").sum().tolist() == [10, 4, 4, 0]
    assert_array_equal(table["Uz"].drop(range(100, 104)), given["Uz"])
    assert_allclose(table["Ux"], frame["Ux"], atol=0.1)
    assert sensor["expected_error"] < sensor["line_error"] and "observed in Ts" in result.stderr


def test_fill_finds_the_gyroscope_and_its_unit(cli, saved, rng):
    gyro = rng.normal(size=(600, 3))
    field = ql.rotate([20.0, 0, 45], ql.conjugate(ql.integrate(gyro, TIMES)))
    field[300:320] = np.nan
    path = saved(
        pd.DataFrame(
            np.c_[TIMES, np.degrees(gyro), field],
            columns=["time_s", *(f"{s}_{a}" for s in ("gyro", "mag") for a in "xyz")],
        )
    )
    result = cli("fill", path)
    assert "in degrees/s" in result.stderr and "filled 60 cells" in result.stdout and "mag" in result.stdout


def test_all_sensors_at_once(cli, saved, rng):
    path = saved(
        pd.DataFrame(
            rng.normal(size=(200, 6)).cumsum(axis=0), columns=[f"{s} {a}" for s in ("knee", "heel") for a in "XYZ"]
        )
    )
    assert [vector["name"] for vector in json.loads(cli("inspect", path, "--json").stdout)["vectors"]] == [
        "knee",
        "heel",
    ]
    assert len(json.loads(cli("forecast", path, "--columns", "all", "--horizon", 1, "--json").stdout)["sensors"]) == 2


def test_output_survives_a_console_that_lacks_a_letter(frame, saved):
    path = saved(frame.rename(columns=lambda name: name.replace("U", "ω")))
    command, environment = (
        [sys.executable, "-m", "quatlearn", "inspect", path],
        {**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    result = subprocess.run(command, env=environment, capture_output=True)
    assert result.returncode == 0 and rb"\u03c9x" in result.stdout
