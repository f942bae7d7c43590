import json
import shlex
from pathlib import Path

import pytest

import bridgeval as bv
from bridgeval.cli import main


class Command:
    """Runs `bridgeval` in this process, in a folder that holds `log.csv`."""

    roles = (
        "--episode episode --step step --action action --reward reward "
        "--state s0,s1 --reward-proxy w0 --action-proxy z0"
    )

    def __init__(self, capsys):
        self.capsys = capsys
        self.table = bv.simulate.WORLDS["linear"].table(400, 2, seed=0)
        self.table.write_csv("log.csv")

    def run(self, line):
        return main(shlex.split(line)), *self.capsys.readouterr()

    def output(self, line):
        status, out, err = self.run(line)
        assert status == 0, err
        return out

    def json(self, line):
        return json.loads(self.output(f"{line} --json"))

    def error(self, line):
        status, out, err = self.run(line)
        assert (status, out) == (2, "")
        return err

    def write(self, name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
