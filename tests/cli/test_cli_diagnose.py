from pathlib import Path

import polars as pl
import pytest

import bridgeval as bv


def test_diagnose_gives_the_librarys_findings(cli):
    line = f"diagnose log.csv {cli.roles} --always 1 --discount 0.9"
    log = bv.Episodes.from_frame(cli.table, **bv.simulate.WORLDS["linear"].roles)
    expected = bv.diagnose(log, bv.Policy.always(1), discount=0.9)
    answer = cli.json(f"{line} --csv steps.csv")
    assert answer["value"] == pytest.approx(expected.result.value)
    assert answer["findings"]["overlap"]["figure"] == pytest.approx(expected["overlap"].figure)
    assert pl.read_csv("steps.csv")["strength"].to_list() == [step["strength"] for step in answer["steps"]]
    text = " ".join(cli.output(line).split())
    assert all(finding.title in text for finding in expected.values())
    assert "--stationary would pool" in text


def test_diagnose_takes_one_policy(cli):
    cli.write("study.toml", "[policies.a]\nalways = 0\n[policies.b]\nalways = 1\n")
    assert "--policy" in cli.error(f"diagnose log.csv {cli.roles} --config study.toml")


@pytest.mark.parametrize("command", ["evaluate", "compare --always 0"])
def test_a_report_leaves_the_answer_as_it_was(cli, command):
    line = f"{command} log.csv {cli.roles} --always 1 --short-episodes ended"
    assert cli.json(f"{line} --report page.html") == cli.json(line)
    page = Path("page.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("short_episodes", "would earn"))
