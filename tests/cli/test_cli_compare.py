import polars as pl
import pytest

import bridgeval as bv

ROLES = bv.simulate.WORLDS["linear"].roles


def test_repeated_flags_join_the_study_files_policies(cli):
    cli.write("study.toml", "[policies.never]\nalways = 0\n")
    flags = "--always 1 --sequence 0,1 --sequence 1,0 --policy-columns 0=p0,1=p1 --rule '1 if s0 >= 0 else 0'"
    answer = cli.json(f"compare log.csv {cli.roles} --config study.toml {flags}")
    policies = {
        "never": bv.Policy.always(0),
        "always 1": bv.Policy.always(1),
        "sequence 0,1": bv.Policy.from_sequence([0, 1]),
        "sequence 1,0": bv.Policy.from_sequence([1, 0]),
        "columns 0=p0,1=p1": bv.Policy.from_columns({0: "p0", 1: "p1"}),
        "rule 1 if s0 >= 0 else 0": bv.Policy.from_rule("1 if s0 >= 0 else 0"),
    }
    expected = bv.compare(bv.Episodes.from_frame(cli.table, **ROLES), policies)
    values = {row["policy"]: row["value"] for row in answer["ranking"]}
    assert values == pytest.approx({name: found.value for name, found in expected.estimates.items()})
    assert "logging policy" in values
    assert answer["best"] == list(expected.ranking().best)


def test_the_ranking_and_the_differences_go_to_csv(cli):
    out = cli.output(f"compare log.csv {cli.roles} --always 0 --always 1 --csv r.csv --differences d.csv")
    assert out.startswith("'always 1' beats")
    assert pl.read_csv("r.csv")["policy"].to_list() == ["always 1", "logging policy", "always 0"]
    assert len(pl.read_csv("d.csv")) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "No policy is given"),
        ("--always 1 --policy-columns p0", "NAME=VALUE"),
        ("--always 1 --csv log.csv", "overwrite the log"),
        ("--always 1 --csv a.csv --differences a.csv", "overwrite the --csv file"),
        ("--always 1 --report absent/page.html", "no folder"),
    ],
)
def test_bad_flags_exit_with_2(cli, flags, message):
    assert message in cli.error(f"compare log.csv {cli.roles} {flags}")
