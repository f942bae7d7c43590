"""Archives, statistical packages' files, awkward workbooks and folders, and marks in each."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
import xlsxwriter

import bridgeval as bv

TEXT, ROWS = b"id,x\n1,0.5\n2,0.3\n", [(1, 0.5), (2, 0.3)]


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


@pytest.mark.parametrize(
    "packed",
    [
        bz2.compress(TEXT),
        lzma.compress(TEXT),
        zipped({"data/": "", "data/log.csv": TEXT, "data/.DS_Store": "", "__MACOSX/data/._log.csv": ""}),
        zipped({"log.csv.gz": gzip.compress(TEXT)}),
    ],
    ids=["bz2", "xz", "zip from macOS", "zip of gzip"],
)
def test_archives(path, packed):
    path.write_bytes(packed)
    assert bv.read_table(path).rows() == ROWS
    path.write_bytes(packed[:-30])
    with pytest.raises(bv.FileError, match=r"damaged|save it again"):
        bv.read_table(path)


def test_an_archive_of_several_files_names_them(path):
    path.write_bytes(zipped({"a.csv": TEXT, "b.csv": TEXT}))
    with pytest.raises(bv.FileError, match=r"'a\.csv', 'b\.csv'"):
        bv.read_table(path)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    assert bv.read_table("-").rows() == ROWS


def test_an_address_is_not_taken_for_a_missing_file():
    for read in (bv.read_table, bv.Episodes.from_parquet):
        with pytest.raises(bv.FileError, match="s3:// addresses"):
            read("s3://bucket/log.parquet")


WRITERS = {
    "stata 114": lambda f, p: f.astype({"x": "float32"}).to_stata(p, write_index=False),
    "stata 118": lambda f, p: f.astype({"x": "float32"}).to_stata(p, write_index=False, version=118),
    "spss": pyreadstat.write_sav,
    "spss, compressed": lambda f, p: pyreadstat.write_sav(f, p, compress=True),
    "sas transport": pyreadstat.write_xport,
    "rds": lambda f, p: rdata.write_rds(p, f),
    "rdata": lambda f, p: rdata.write_rda(p, {"log": f, "seed": 1}),
    "feather": pd.DataFrame.to_feather,
    "parquet": pd.DataFrame.to_parquet,
    "csv": lambda f, p: f.to_csv(p, index=False),
    "json lines": lambda f, p: f.to_json(p, orient="records", lines=True),
    "excel": lambda f, p: pl.from_pandas(f).write_excel(p.open("wb")),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_values_and_takes_marks(path, kind):
    frame = pd.DataFrame(
        {"id": [1, 99, 3], "x": [0.3, 99, np.nan], "y": [-999, 1, 2], "ward": ["er", "lost", "icu"]}
    )
    WRITERS[kind](frame.astype({"ward": object}), path)
    table = bv.read_table(path, missing_marks=["X=99", -999, "lost"])
    assert table.rows() == [(1, 0.3, None, "er"), (99, None, 1, None), (3, None, 2, "icu")]
    assert table["id"].dtype.is_integer()


def test_usual_marks_are_missing_and_codes_add_to_them(path):
    path.write_text(
        "a,b\n" + "".join(f"{mark},1\n" for mark in ["NULL", "n/a", "#N/A", "\\N", ".", "-9.0", "None"])
    )
    assert bv.read_table(path, missing_marks=["-9"])["a"].to_list() == [None] * 6 + ["None"]
    assert bv.read_table(path, missing_marks=[])["a"].null_count() == 0
    with pytest.raises(bv.SettingsError, match="no column 'c'"):
        bv.read_table(path, missing_marks="c=-9")


@pytest.mark.parametrize("package", ["stata", "spss"])
def test_value_labels_and_special_missing_values(path, package):
    refused = "a" if package == "stata" else 9
    frame = pd.DataFrame({"visit": [2, 1, 3], "pain": [0, 4, refused], "arm": [1, refused, 2]})
    labels = {
        "visit": {1: "baseline", 2: "week 4", 3: "month 3"},
        "pain": {0: "none", refused: "refused"},
        "arm": {1: "drug", 2: "drug", refused: "refused"},
    }
    missing = {"pain": [refused], "arm": [refused]}
    if package == "stata":
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values=missing)
    else:
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)
    table = bv.read_table(path)
    assert table.rows() == [("week 4", 0, "drug (1)"), ("baseline", 4, None), ("month 3", None, "drug (2)")]
    assert table["visit"].dtype == pl.Enum(["baseline", "week 4", "month 3"])
    assert bv.read_table(path, unlabelled="visit")["visit"].to_list() == [2, 1, 3]


def test_r_factors_and_several_frames(path):
    frame = pd.DataFrame({"arm": pd.Categorical(["b", None, "a"]), "n": pd.array([1, None, 3], "Int32")})
    rdata.write_rda(path, {"old": frame.head(1), "new": frame})
    with pytest.raises(bv.FileError, match=r"'old', 'new'\. Set `sheet`"):
        bv.read_table(path)
    assert bv.read_table(path, sheet="new").rows() == [("b", 1), (None, None), ("a", 3)]


@pytest.mark.parametrize("title", [0, 2])
def test_a_workbook_with_durations_errors_and_a_hidden_sheet(path, title):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        for hidden in (False, True):
            sheet = book.add_worksheet()
            sheet.write(0, 0, "Ward 3")
            sheet.write_row(title, 0, ["id", "stay", "x"])
            sheet.write_column(title + 1, 0, [1, 2, 3])
            sheet.write_column(title + 1, 1, [0.5, None, 2], book.add_format({"num_format": "[h]:mm"}))
            for row, value in enumerate(["#NAME?", "#REF!", 1 / 3], title + 1):
                sheet.write_formula(row, 2, "=A1", None, value)
            if hidden:
                sheet.hide()
    with zipfile.ZipFile(stream) as old:  # the library writes none of the newer errors
        path.write_bytes(zipped({n: old.read(n).replace(b"#REF!", b"#SPILL!") for n in old.namelist()}))
    table = bv.read_table(path).with_columns(pl.col("stay").dt.total_hours())
    assert table.rows() == [(1, 12, None), (2, None, None), (3, 48, 1 / 3)]


@pytest.mark.parametrize("separator", [",", " "])
def test_a_very_long_cell(path, separator):
    limit = csv.field_size_limit()
    path.write_text(f'id,note\n1,"{"x" * 140_000}"\n2,y\n'.replace(",", separator))
    assert bv.read_table(path)["note"].str.len_chars().to_list() == [140_000, 1]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([7.0, 8.0], ["7", "8"]),
        ([7, 8], ["007", "008"]),
        ([7, 8], ["7.0", "8.0"]),
        ([7.0, 8.0], [b"7", b"8"]),
    ],
)
@pytest.mark.parametrize("text", [pl.String, pl.Categorical])
def test_files_that_type_their_columns_differently_are_one_log(path, first, second, text):
    unused = {"seen": pl.date(2024, 1, 1), "wait": pl.duration(days=1), "tags": pl.struct(a=1)}
    one = pl.DataFrame({"id": first, "t": 0, "a": 0, "r": [1, 2]}).with_columns(**unused)
    two = pl.DataFrame(
        {"id": second, "t": 1, "a": 1, "r": [3, 4], "seen": 5, "wait": "long", "tags": [{"b": 0}] * 2}
    )
    one.write_parquet(path / "site=a/1.parquet", mkdir=True)
    two.cast({pl.String: text}).write_parquet(path / "site=a/2.parquet")
    for litter in ("._site=a", "site=a/._1.parquet", "Thumbs.db"):
        (path / litter).write_bytes(b"\0\5")
    roles = {"episode": "id", "step": "t", "action": "a", "reward": "r"}
    episodes = bv.Episodes.from_frame(bv.read_table(path), **roles)
    assert [step.reward.tolist() for step in episodes.steps] == [[1, 2], [3, 4]]
    parted = bv.Episodes.from_parquet(path, **roles, part_rows=2)
    assert (len(parted), parted.horizon) == (2, 2)


def test_r_classes_that_change_what_numbers_mean():
    # Written by R: saveRDS(data.frame(day=as.Date(c("2024-01-31", NA)), id=bit64::as.integer64(c(
    # "1000000000000000001", NA)), arm=haven::labelled_spss(c(1L, 9L), na_range=c(8, 9)), z=I(matrix(1:2))))
    table = bv.read_table(Path(__file__).with_name("classes.rds"))
    assert table.rows() == [(datetime(2024, 1, 31), 10**18 + 1, 1, 1), (None, None, None, 2)]


def test_a_word_among_durations_spoils_no_other_column(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "stay"])
        sheet.write_column(1, 0, [1 / 3, 2])
        sheet.write_column(1, 1, [0.5, "still here"], book.add_format({"num_format": "[h]:mm"}))
    table = bv.read_table(path)
    assert (table["id"].to_list(), table["stay"][1], table["stay"].count()) == ([1 / 3, 2], "still here", 2)
