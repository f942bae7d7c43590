import tomllib
from pathlib import Path

import pytest

STUDY = """
log = "../log.csv"

[columns]
episode = "episode"
step = "step"
action = "action"
reward = "reward"
state = ["s0", "s1"]
reward_proxy = ["w0"]
action-proxy = ["z0"]

[settings]
method = "2sls"
discount = 0.5

[policies.treat]
always = "1"

[policies.target]
policy_columns = { 0 = "p0", 1 = "p1" }
"""


def test_a_study_equals_its_flags_and_flags_override_it(cli):
    cli.write("studies/a.toml", STUDY)
    study, flags = "evaluate --config studies/a.toml", f"evaluate log.csv {cli.roles} --method 2sls"
    treat = cli.json(f"{flags} --always 1 --discount 0.5")
    assert cli.json(f"{study} --policy treat") == treat
    assert cli.json(study)["policies"]["treat"]["value"] == pytest.approx(treat["value"])
    assert cli.json(f"{study} --always 0 --discount 1") == cli.json(f"{flags} --always 0")
    assert "== target ==" in cli.output(study)
    assert "['treat', 'target']" in cli.error(f"{study} --policy other")
    assert "Pick one" in cli.error(f"{study} --save fit.npz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[columns]\nacton = 'a'", "unknown key 'acton' in [columns]. Did you mean 'action'?"),
        ("discount = 0.9", "It belongs in [settings]"),
        ("[colums]", "Did you mean 'columns'?"),
        ("[settings]\ndiscount = '0.9'", "a number"),
        ("[settings]\nseed = true", "a whole number"),
        ("[settings]\nmethod = 'best'", "'proximal'"),
        ("[columns]\nstate = 's0,s1'", "a [list]"),
        ("[columns]\nstate = ['s0', 1]", "columns.state cannot hold 1. Make it text in quotes."),
        ("[columns]\nmissing = {s0 = 1}", "columns.missing cannot hold 1. Make it text in quotes."),
        ("[settings]\nlandmarks = 'many'", "Make it a whole number, or 'all'."),
        ("[policies]\nalways = 1", "a table"),
        ("[policy]\nalways = 1\n[policies.b]\nalways = 0", "Name every policy"),
        ("log = log.csv", "not valid TOML"),
    ],
)
def test_a_faulty_study_is_refused(cli, text, message):
    cli.write("a.toml", text)
    assert message in cli.error("evaluate --config a.toml")


def test_inspect_counts_and_prints_a_study_that_runs(cli):
    cli.table.head(-1).write_csv("short.csv")
    out = cli.output("inspect short.csv --state s0,s1 --reward-proxy w0 --action-proxy z0")
    rows = [line.split()[1:] for line in out.splitlines()]
    taken = cli.table.filter(step=0)["action"].sum()
    assert all(row in rows for row in (["1", "1"], ["2", "399"], ["1", str(400 - taken), str(taken)]))
    Path("a.toml").write_text(out.replace("# short_episodes", "short_episodes"))
    assert cli.json("evaluate --config a.toml --method 2sls")["stderr"] > 0


def test_inspect_describes_a_log_that_cannot_be_evaluated(cli):
    cli.write("odd.csv", 'id,day,dose,"lab ""x""",empty\n1,1,a,2,\n1,1,,low,\n2,1,b,3,\n')
    out = cli.output("inspect odd.csv")
    assert "A step is repeated" in out
    assert "'low', '2', '3'" in out
    assert tomllib.loads(out)["columns"]["action"] == "dose"
