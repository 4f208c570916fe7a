import gzip
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quatlearn as ql
from quatlearn.io import text
from tests.io.samples import NAMES, VALUES, lines, write

pytestmark = pytest.mark.filterwarnings("error::quatlearn.ReadWarning")

HEADER, *ROWS = CLEAN = lines()
TEXT = "\n".join(CLEAN) + "\n"

SPELLINGS = {
    "clean": CLEAN,
    "semicolons": lines(";"),
    "tabs": lines("\t"),
    "aligned": lines("   ", lambda v: f"{v:10}"),
    "comma and space": lines(", "),
    "decimal commas": [line.replace(".", ",") for line in lines(";")],
    "decimal commas and spaces": [line.replace(".", ",") for line in lines(" ")],
    "quoted decimal commas": [
        re.sub(r"[^;]+", r'"\g<0>"', line.replace(".", ",")).replace(";", ",") for line in lines(";")
    ],
    "thousands": lines(";", lambda v: f"{v:,}"),
    "E notation": lines(",", lambda v: f"{v:+.8E}"),
    "Fortran": lines(" ", lambda v: f"{v:.8E}".replace("E", "D")),
    "typographic minus": [line.replace("-", "\N{MINUS SIGN}") for line in CLEAN],
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "CRCRLF": TEXT.replace("\n", "\r\r\n").encode(),
    "no last line end": TEXT.rstrip().encode(),
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "cp1252": ("Messung bei 20 °C, Höhe 3 m\n" + TEXT).encode("cp1252"),
    "gzip": gzip.compress(TEXT.encode()),
    "blank lines": ["", *(line + "\n" for line in CLEAN), "  "],
    "empty rows": [HEADER, ",,,", *ROWS[:9], ",,,", *ROWS[9:], ",,,"],
    "trailing separators": [HEADER, *(row + ",," for row in ROWS)],
    "preamble": ["Logger 7,,,", "rate,10,,", "1,2,3,4", "a,b,c,d", "", *CLEAN],
    "rows of settings": ["samples,60,60,60", "start,0,0,0", "step,1,1,1", "gain,2,2,2", *CLEAN],
    "dashes below": [HEADER, ",-,-,-", *ROWS],
    "row numbers of R": ['"time" "Ux" "Uy" "Uz"', *(f'"{n}" {row}' for n, row in enumerate(lines(" ")[1:], 1))],
    "another code page": ("Измерение ветра на мачте\n" + TEXT).encode("cp1251"),
    "names in a comment": ["# run number four today", "# time Ux Uy Uz", *ROWS],
    "units below": [HEADER, "s,m/s,m/s,m/s", ",CSAT,CSAT,CSAT", *ROWS],
    "padded names": ['"Time" , " UX ",uy ,Uz [m/s]', *ROWS],
    "spaced units": ["time (s) Ux (m/s) Uy (m/s) Uz (m/s)", *lines(" ")[1:]],
    "text columns": [f"tag,{HEADER},note", *(f'DATA,{row},"ok, {n % 2 * "so, so"}"' for n, row in enumerate(ROWS))],
    "ragged notes": [HEADER + ",event", *(row + ",start" * (n == 7) for n, row in enumerate(ROWS))],
    "newest first": [HEADER, *ROWS[::-1]],
    "closing zeros": [*CLEAN, "0,0,0,0"],
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("columns", [NAMES, None])
def test_every_spelling_reads_like_the_clean_file(tmp_path, name, columns):
    recording = ql.read(write(tmp_path, SPELLINGS[name]), columns)
    assert_allclose(recording.values, VALUES, rtol=1e-14)
    assert recording.rate == pytest.approx(10)


@pytest.mark.parametrize("first", [[], ["0,1,2,3"], ["# just a title"]])
def test_without_names(tmp_path, first):
    path = write(tmp_path, first + ROWS)
    assert_allclose(ql.read(path).values, VALUES)
    assert_allclose(ql.read(path, [3, 1]).values, VALUES[:, [2, 0]])


def test_a_single_row(tmp_path):
    assert_allclose(ql.read(write(tmp_path, CLEAN[:2])).values, VALUES[:1])


def with_line(number, line):
    return [*CLEAN[: number - 1], line, *CLEAN[number:]]


@pytest.mark.parametrize("number", [2, 3, 30, 61])
@pytest.mark.parametrize("cell", ["", "NAN", '"NaN"', "#N/A", "-9999", "99999.0", "-INF", "9.9e37"])
def test_missing_values_are_counted(tmp_path, number, cell):
    recording = ql.read(write(tmp_path, with_line(number, f"{number / 10 - 0.2:.1f},1,{cell},1200")))
    assert np.argwhere(np.isnan(recording.values)).tolist() == [[number - 2, 1]]
    assert len(recording.values) == 60 and "1 missing" in " ".join(recording.notes)


def test_nines_among_raw_counts_are_readings(tmp_path, rng):
    counts = rng.integers(-6000, 6000, (200, 3))
    counts[50, 0] = -9999
    assert_array_equal(ql.read(write(tmp_path, [",".join(map(str, row)) for row in counts])).values, counts)


@pytest.mark.parametrize("small_blocks", [False, True])
@pytest.mark.parametrize(
    ("line", "missing"), [("4.8,1,ERR,1200", 1), ("4.8,1,1200", 3), ("4.8,1,-24.9,1,-2,1200", 3), ('4.8,1,"-2', 3)]
)
def test_a_damaged_row_is_a_gap_with_its_line_number(tmp_path, monkeypatch, small_blocks, line, missing):
    if small_blocks:
        monkeypatch.setattr(text, "HEAD", 400)
        monkeypatch.setattr(text, "_BLOCK", 97)
    with pytest.warns(ql.ReadWarning, match="line 50"):
        values = ql.read(write(tmp_path, with_line(50, line))).values
    assert np.isnan(values[48]).sum() == missing
    assert_allclose(np.delete(values, 48, axis=0), np.delete(VALUES, 48, axis=0))


@pytest.mark.parametrize("extra", [HEADER, "# logger restarted", "End of data"])
@pytest.mark.parametrize("number", [4, 40, 62])
def test_text_between_the_rows_is_left_out_and_reported(tmp_path, extra, number):
    with pytest.warns(ql.ReadWarning, match=f"line {number}"):
        values = ql.read(write(tmp_path, [*CLEAN[: number - 1], extra, *CLEAN[number - 1 :]])).values
    assert_allclose(values, VALUES)


def test_a_row_of_totals_is_no_sample(tmp_path):
    with pytest.warns(ql.ReadWarning) as caught:
        assert_allclose(ql.read(write(tmp_path, [*CLEAN, "Total,60,-120,72000"])).values, VALUES)
    assert "no time: line 62" in str(caught[-1].message)


@pytest.mark.parametrize("cut", [1, 5, 9, 14])
def test_a_cut_off_last_line(tmp_path, cut):
    with pytest.warns(ql.ReadWarning, match="line 61.*cut off"):
        values = ql.read(write(tmp_path, "\n".join(lines(",", "{:.3f}".format))[:-cut].encode())).values
    assert_allclose(values, VALUES[:-1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)) * 50, "neither text"),
        ([HEADER], "no rows of numbers"),
        (with_line(30, "2.8,1,2.5 m/s,1200"), "line 30 has '2.5 m/s'"),
        ([line.replace(".", ",") for line in CLEAN], "commas mark decimals"),
        (["x;y;z", *["1,234;-987;12", "345;2,000;-1,100"] * 9], "decimals or thousands"),
        (b"1," * 300_000, "longer than the limit"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(ql.InputError, match=cause):
        ql.read(write(tmp_path, content))


def test_the_decimal_option_settles_a_doubt(tmp_path):
    path = write(tmp_path, ["x;y;z", *["1,234;-987;12", "345;2,000;-1,100"] * 9])
    assert ql.read(path, decimal=".").values[0, 0] == 1234
    assert ql.read(path, decimal=",").values[0, 0] == 1.234


def test_real_files_read_as_their_manifest_says(data):
    for entry in json.loads((data / "manifest.json").read_text("utf-8")):
        recording = ql.read(data / entry["file"], entry.get("column_indices", entry["columns"]))
        assert (len(recording.values), np.isnan(recording.values).sum()) == (entry["rows"], entry["missing"])
        assert_allclose(recording.values[[0, -1]], np.array([entry["first"], entry["last"]], float))
        if recording.rate and "rate_hz" in entry:
            assert recording.rate == pytest.approx(entry["rate_hz"], rel=0.02)
