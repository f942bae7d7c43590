"""No output may destroy an input, or another output."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def files(cli, tmp_path, monkeypatch):
    """Lays out inputs and links to them. Gives a function that reads every file."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in ("log", "elsewhere"):
        os.mkdir(folder)
    cli.table.filter(step=0).write_parquet("log/first.parquet")
    cli.table.filter(step=1).write_parquet("second.parquet")
    cli.write("study.toml", "log = 'log.csv'")
    os.link("log.csv", "hard.csv")
    links = {"soft.csv": "log.csv", "door": "log", "log/second.parquet": "second.parquet"}
    links |= {"log/more": "elsewhere", "log/_loop": "log", "dangling.csv": "a.csv"}
    for link, target in links.items():
        os.symlink(tmp_path / target, link)
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare ~/log.csv --csv log.csv", "overwrite the log"),
        ("compare log.csv --differences ~/log.csv", "overwrite the log"),
        ("diagnose soft.csv --csv log/../log.csv", "overwrite the log"),
        ("evaluate log.csv --report soft.csv", "overwrite the log"),
        ("evaluate log.csv --save hard.csv", "overwrite the log"),
        ("evaluate --config ~/study.toml --save log.csv", "overwrite the log"),
        ("evaluate --config ~/study.toml --report study.toml", "overwrite the study file"),
        ("evaluate log --save log/first.parquet", "into the folder of the log"),
        ("evaluate ~/log --report door/page.html", "into the folder of the log"),
        ("evaluate log --save second.parquet", "into the folder of the log"),
        ("evaluate log --save elsewhere/fit.npz", "into the folder of the log"),
        ("compare log.csv --csv a.csv --report ~/a.csv", "overwrite the --csv file"),
        ("compare log.csv --csv a.csv --differences dangling.csv", "overwrite the --csv file"),
        ("evaluate log.csv --report-ids", "Add --report"),
    ],
)
def test_a_harmful_output_is_refused_before_the_log_is_read(cli, files, line, message):
    before = files()
    error = cli.error(f"{line} {cli.roles} --always 1")
    assert message in error
    assert "Rows by action" not in error
    assert files() == before


def test_an_output_beside_the_log_is_written(cli, files):
    cli.output(f"evaluate log {cli.roles} --always 1 --method 2sls --save ~/log.npz")
    assert Path("log.npz") in {path.relative_to(Path.cwd()) for path in files()}


def test_names_that_differ_in_case_are_one_file_on_macos(cli, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "overwrite" in cli.error(f"compare log.csv {cli.roles} --always 1 --csv a.csv --report A.csv")


@pytest.mark.parametrize(("log", "stream"), [("-", "stdin"), ("log.csv", "stdout")])
def test_a_redirected_file_is_not_replaced(cli, log, stream):
    cli.write("piped.csv", "old")
    code = "import sys, bridgeval.cli as c; sys.exit(c.main())"
    words = [sys.executable, "-c", code, "compare", log, "--always=1", "--csv=piped.csv"]
    with open("piped.csv", "r+") as file:
        done = subprocess.run(words, stderr=subprocess.PIPE, text=True, **{stream: file})
    assert "would overwrite" in done.stderr
    assert Path("piped.csv").read_text() == "old"


def test_the_report_holds_ids_and_the_logs_path_only_on_request(cli):
    cli.table.with_columns(episode="mrn-" + cli.table["episode"].cast(str)).write_csv("ward-7.csv")
    for flag in ("", "--report-ids"):
        cli.output(f"evaluate ward-7.csv {cli.roles} --always 1 --horizon 1 --report page.html {flag}")
        page = Path("page.html").read_text(encoding="utf-8")
        assert ("mrn-" in page, "ward-7" in page) == (bool(flag), bool(flag))
