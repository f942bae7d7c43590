import gzip
import json

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import bridgeval as bv

CLEAN = "id,dose,größe,bp\n007,élevé,1.5,0.123456\n7,low,,120.25\n8,low,-3.25,1e-3\n"
TABLE = pl.DataFrame(
    {
        "id": ["007", "7", "8"],
        "dose": ["élevé", "low", "low"],
        "größe": [1.5, None, -3.25],
        "bp": [0.123456, 120.25, 0.001],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": "".join(f'"{line}"\n' for line in EUROPEAN.replace(";", '","').splitlines()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Ward 3, exported 2024\n\n" + CLEAN,
    "padded title": "Ward 3;;;\nYear;2024;;\n;;;\n" + EUROPEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace(",low", ', "low"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-3.25", "\N{MINUS SIGN}3.25"),
    "decomposed accents": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    "json array": json.dumps(TABLE.to_dicts(), indent=1),
    "NA": CLEAN.replace(",,", ",NA,"),
    "json lines": "\n".join(map(json.dumps, TABLE.to_dicts())),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log [final].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bv.read_table(path, **options)

    return read


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_saved_reads_like_the_clean_one(read, form):
    assert_frame_equal(read(SAVED_AS[form]), TABLE)


def test_parquet_keeps_its_types(tmp_path):
    TABLE.write_parquet(tmp_path / "log.parquet")
    assert_frame_equal(bv.read_table(tmp_path / "log.parquet"), TABLE)


@pytest.mark.parametrize("header", ['"","a","b"', '"a","b"'])
def test_row_names_from_r_shift_nothing(read, header):
    frame = read(f'{header}\n"1",5,NA\n"2",6,TRUE\n')
    assert frame.to_dict(as_series=False) == {"column_1": [1, 2], "a": [5, 6], "b": [None, True]}


@pytest.mark.parametrize(
    "labels", [["007", "7"], ["1.0", "1.00"], ["1.1", "1.10"], ["1e3", "1000"], ["9" * 20, "9" * 19 + "8"]]
)
def test_labels_never_merge(read, labels):
    assert read("id,x\n" + "".join(f"{label},1\n" for label in labels))["id"].to_list() == labels


def test_types_are_judged_on_every_row(read):
    frame = read("a,b,c\n" + "1,0.12345,7\n" * 1000 + "1.5,pending,007\n")
    assert frame.row(-1) == (1.5, "pending", "007")


def test_only_the_stray_word_fails_to_parse_among_decimal_commas(read):
    assert read("a;b\n1,5;1\nlost;2\n1.002,25;3\n")["a"].to_list() == ["1.5", "lost", "1002.25"]


def test_missing_marks_replace_na(read):
    frame = read("drug,x\nNA,n/a\nB,2\n", missing_marks=["n/a"])
    assert frame.rows() == [("NA", None), ("B", 2)]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\n1.234;0,5\n", {}, 1234),
        ("a;b\n1,234;0,5\n", {}, 1.234),
        ("a;b\n1,234;0,12345\n", {}, 1.234),
        ("a;b\n1.234;1\n0,12345;2\n", {}, 1234),
        ('a,b\n"1,234",0.5\n', {}, 1234),
        ("a,b\n1.234,5\n", {}, 1.234),
        ("a;b\n1,234;5\n", {"decimal": ","}, 1.234),
        ("a;b\n1,234;5\n", {"decimal": "."}, 1234),
    ],
)
def test_thousands_marks_follow_the_evidence(read, content, options, expected):
    assert read(content, **options)["a"][0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1,234;5\n", "'1,234' in column 'a'.*`decimal`"),
        ("a;b\n1.234;5\n", "'1.234' in column 'a'.*`decimal`"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2"),
        ("a,b,c\n" + "1,2,3\n" * 300 + "4,5\n", "line 302 has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3"),
        ('a,b\n1,2\n3,"x\n4,5\n', "quotation mark in line 3"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("1,2\n3,4\n", "column names"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (b"\x89PNG\0\0", "not text"),
        (b"PAR1 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        ('{"a": 1}\n{"a":', "line 2 is not one whole JSON object"),
        ('// export\n{"a": 1, "b": "x"}\n', "line 1 is not one whole JSON object"),
        ('[{"a": 1},\n]', "not valid JSON.*line"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(bv.FileError, match=message):
        read(content)


@pytest.mark.parametrize("last", [{"a": 1.5}, {"a": "x"}, {"a": 1, "b": 2}, {"a": float("inf")}])
def test_json_lines_are_judged_on_every_record(read, last):
    assert read('{"a": 1}\n' * 200 + json.dumps(last)).row(-1, named=True) == last


def test_a_json_array_may_hold_what_python_writes(read):
    assert read(json.dumps([{"a": 1}, {"a": float("inf")}]))["a"].to_list() == [1, float("inf")]


def test_inch_marks_and_quoted_line_breaks_keep_their_rows(read):
    assert read('a,b\n1,5" disc\n2,x\n3,3" disc\n')["b"].to_list() == ['5" disc', "x", '3" disc']
    assert read('a,b\n1,"two,\nlines"\n2,\n')["b"].to_list() == ["two,\nlines", None]


def test_options_settle_the_layout(read):
    frame = read("x:y\nщи:2020\n1:2\n".encode("cp1251"), separator=":", header_row=2, encoding="cp1251")
    assert frame.to_dicts() == [{"щи": 1, "2020": 2}]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(bv.FileError, match=r"absent\.csv: No such file"):
        bv.read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("above", [[], [[], ["Ward 3"], []]])
def test_excel_keeps_precision_labels_and_integers(tmp_path, above):
    rows = [*above, ["id", "dose ", "bp"], ["007", 1, 1e-12], [], [7, 0, 1 / 3]]
    frame = bv.read_table(
        workbook(tmp_path / "log.xlsx", notes=[["Read me"], ["Ask Jo"]], log=rows, unused=[])
    )
    assert_frame_equal(frame, pl.DataFrame({"id": ["007", "7"], "dose": [1, 0], "bp": [1e-12, 1 / 3]}))
    assert frame["bp"][0] == 1e-12


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "log.xlsx", old=[["a", "b"], [1, 1]], new=[["a", "b"], [2, 2]])
    with pytest.raises(bv.FileError, match=r"`sheet` to one of \['old', 'new'\]"):
        bv.read_table(path)
    assert bv.read_table(path, sheet="new").rows() == [(2, 2)]


@pytest.mark.parametrize("above", [[], [[], ["Ward 3"]]])
def test_excel_keeps_words_among_numbers_as_a_text_file_does(tmp_path, above):
    rows = [*above, ["id", "dose", "bp", "lab"], [1, 5, 1e-12, None], [2, "None", "NA", 2], [3, None, 1, 3]]
    frame = bv.read_table(workbook(tmp_path / "log.xlsx", log=rows))
    assert frame.rows() == [(1, "5", 1e-12, None), (2, "None", None, 2), (3, None, 1, 3)]


def test_utf8_stays_utf8_however_little_it_looks_like_prose(read):
    assert read("id\tward\n1.5\tSüd \N{MINUS SIGN}1\n")["ward"].to_list() == ["Süd \N{MINUS SIGN}1"]


@pytest.mark.parametrize("content", ['{"id": {"0": 1}, "bp": {"0": 2}}', '{"id": [1, 2], "bp": [3, 4]}'])
def test_json_by_column_is_not_taken_for_one_row(read, content):
    with pytest.raises(bv.FileError, match="one object for each row"):
        read(content)


def test_a_negative_zero_is_a_number(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n-0.0,1\n0.0,2\n1.5,3\n")
    assert bv.read_table(tmp_path / "log.csv")["a"].to_list() == [0, 0, 1.5]


def test_excel_keeps_columns_apart_when_the_table_starts_further_right(tmp_path):
    rows = [[None, None, *row] for row in (["id", "n", "bp"], [1, 5, None], [2, 6, 7])]
    assert bv.read_table(workbook(tmp_path / "log.xlsx", log=rows)).rows() == [(1, 5, None), (2, 6, 7)]


def test_a_json_key_may_be_a_number_here_and_a_list_there(read):
    assert read('{"a": 1, "b": 2}\n{"a": 3, "b": [4]}').rows() == [(1, "2"), (3, "[4]")]
