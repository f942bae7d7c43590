from dataclasses import fields

import polars as pl
import pytest

import bridgeval as bv
from bridgeval.estimator.settings import Settings

ROLES = bv.simulate.WORLDS["linear"].roles


def library_value(table, policy, **settings):
    result = bv.evaluate(bv.Episodes.from_frame(table, **ROLES), policy, **settings)
    return pytest.approx(result.value)


@pytest.mark.parametrize(
    ("flags", "policy"),
    [
        ("--always 1", bv.Policy.always(1)),
        ("--policy-columns 0=p0,1=p1", bv.Policy.from_columns({0: "p0", 1: "p1"})),
        ("--sequence 0 --sequence 1", bv.Policy.from_sequence([0, 1])),
        ("--sequence 1,0", bv.Policy.from_sequence([1, 0])),
        ("--rule '1 if s0 > 0 else 0' --epsilon 0.2", bv.Policy.from_rule("1 if s0 > 0 else 0", epsilon=0.2)),
    ],
)
def test_each_policy_gives_the_librarys_answer(cli, flags, policy):
    answer = cli.json(f"evaluate log.csv {cli.roles} {flags}")
    assert answer["value"] == library_value(cli.table, policy)
    assert {"stderr", "interval", "identified"} <= set(answer)


def test_settings_reach_the_estimator(cli):
    line = f"evaluate log.csv {cli.roles} --always 1 --method 2sls --discount 0.5 --reward-range -20,20"
    wide, narrow = cli.json(line), cli.json(f"{line} --level 0.5")
    assert wide["value"] == library_value(cli.table, bv.Policy.always(1), method="2sls", discount=0.5)
    assert wide["interval"][0] < narrow["interval"][0] < narrow["interval"][1] < wide["interval"][1]


def test_tuning_reaches_the_estimator(cli):
    flags = "--bridge-space matern --landmarks 20 --penalty 0.1 --no-screening --seed 4"
    tuning = {"bridge_space": "matern", "landmarks": 20, "penalty": 0.1, "screening": False, "seed": 4}
    answer = cli.json(f"evaluate log.csv {cli.roles} --always 1 {flags}")
    assert answer["value"] == library_value(cli.table, bv.Policy.always(1), **tuning)


def test_every_setting_of_the_library_has_a_flag_with_its_help(cli):
    text = " ".join(cli.output("evaluate --help").replace("│", " ").split())
    for option in fields(Settings):
        assert f"--{option.name.replace('_', '-')} " in text
        assert option.metadata["meaning"] in text


def test_a_spreadsheets_export_gives_the_same_answer(cli):
    export = cli.table.rename({"s0": "bp, mean"}).with_columns(action=2 * pl.col("action") - 1)
    cli.write("export.csv", "Ward 3\n\n" + export.write_csv(separator=";", decimal_comma=True))
    roles = cli.roles.replace("s0,s1", "'\"BP, mean\",s1'")
    assert cli.json(f"evaluate export.csv {roles} --always -1")["value"] == library_value(
        cli.table, bv.Policy.always(0)
    )


def test_a_wide_table_gives_the_same_answer(cli):
    cli.table.pivot("step", index="episode").write_csv("wide.csv")
    roles = cli.roles.replace("--step step", "--wide")
    answer = cli.json(f"evaluate wide.csv {roles} --always 1")
    assert answer["value"] == library_value(cli.table, bv.Policy.always(1))


@pytest.mark.parametrize("choice", ["drop", "s0=drop"])
def test_missing_values_need_a_choice_which_is_then_noted(cli, choice):
    cli.table.with_columns(cli.table["s0"].clone().scatter(3, None)).write_csv("gaps.csv")
    line = f"evaluate gaps.csv {cli.roles} --always 1 --method 2sls"
    assert "Set --missing to" in cli.error(line)
    status, _, err = cli.run(f"{line} --missing {choice} --json")
    assert status == 0
    assert "1 were left out" in err


def test_a_note_shows_how_the_log_was_read(cli):
    actions = cli.table["action"].replace_strict({0: "low", 1: "high"}).scatter(0, "hihg")
    cli.table.with_columns(actions, s1=pl.format("{} mg", pl.col("s1").sign())).write_csv("log.csv")
    err = cli.run(f"evaluate log.csv {cli.roles} --always low --method fqe")[2]
    assert "'hihg' (1)" in err
    assert "Categories: 's1' (2 levels)" in err


def test_one_action_in_two_spellings_is_refused_unless_declared(cli):
    actions = cli.table["action"].replace_strict({0: "low", 1: "high"}).scatter(0, "HIGH")
    cli.table.with_columns(actions).write_csv("log.csv")
    line = f"evaluate log.csv {cli.roles} --always low --method fqe"
    assert "'HIGH', 'high', which look like one action" in cli.error(line)
    assert "'HIGH' (1)" in cli.run(f"{line} --categorical action")[2]


def test_a_saved_result_loads(cli):
    answer = cli.json(f"evaluate log.csv {cli.roles} --always 1 --save fit.npz")
    assert bv.load("fit.npz").value == answer["value"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "No policy is given"),
        ("--always 1 --sequence 1,0", "exactly one of"),
        ("--always 1 --epsilon 0.1", "only with a --rule"),
        ("--always 7", "'7'"),
        ("--policy-columns p0,p1", "NAME=VALUE"),
        ("--policy-columns 0=p0,0=p1", "each name once"),
        ("--policy-columns 0=p0 --policy-columns 1=p1", "multiple times"),
        ("--always 1 --method 2sls --weight-penalty 1", "no use for --weight-penalty"),
        ("--always 1 --method best", "proximal"),
        ("--always 1 --level 95", "--level must lie between 0 and 1"),
        ("--always 1 --reward-range 1", "two numbers"),
        ("--always 1 --horizon x", "--horizon"),
        ("--always 1 --cluster ward", "no column 'ward'"),
        ("--always 1 --colour", "evaluate --help"),
        ("--always 1 --pattern x", "Add --wide"),
        ("--always 1 --save absent/fit.npz", "no folder"),
        ("--always 1 --save log.csv", "overwrite the log"),
    ],
)
def test_bad_flags_exit_with_2(cli, flags, message):
    assert message in cli.error(f"evaluate log.csv {cli.roles} {flags}")


def test_remedies_are_flags(cli):
    cli.table.head(-1).write_csv("short.csv")
    assert "Set --short-episodes to 'ended'" in cli.error(f"evaluate short.csv {cli.roles} --always 1")
    cli.write("marks.csv", "a;b\n1,234;1\n")
    assert "Set --decimal to" in cli.error("inspect marks.csv")
    assert "'reward_proxy'" in cli.error("evaluate log.csv --action reward_proxy --reward r --always 1")


def test_a_stray_word_among_decimal_commas_is_quoted(cli):
    rewards = cli.table["reward"].cast(pl.String).str.replace(".", ",", literal=True).scatter(500, "pending")
    cli.table.with_columns(rewards).write_csv("stray.csv", separator=";", decimal_comma=True)
    assert "'pending'" in cli.error(f"evaluate stray.csv {cli.roles} --always 1")
