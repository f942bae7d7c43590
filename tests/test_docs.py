"""Runs the examples of the README and the docs, each page in order in a folder of its own.

Python blocks share a namespace. Of a shell block, the lines that start with `bridgeval` are run.
A TOML block whose first line is `# NAME.toml` is saved under that name.
"""

import re
import shlex
from pathlib import Path
from textwrap import dedent

import pytest

from bridgeval.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_shell(code, capsys):
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("bridgeval "):
            words = shlex.split(line, comments=True)[1:]
            redirected = words[-2:-1] == [">"]
            capsys.readouterr()
            status = main(words[:-2] if redirected else words)
            out, err = capsys.readouterr()
            assert status == 0, f"{line}\n{err}"
            if redirected:
                Path(words[-1]).write_text(out, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert 2 * len(blocks) == len(re.findall("^ *```", text, re.MULTILINE)), "a block would not be run"
    for block in blocks:
        language, code = block[1], dedent(block[2])
        if language == "python":
            # Padding gives tracebacks the page's own line numbers.
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + code, page, "exec"), namespace)
        elif language in ("sh", "bash", "shell"):
            run_shell(code, capsys)
        elif language == "toml" and (name := re.match(r"# (\S+\.toml)\n", code)):
            Path(name[1]).write_text(code, encoding="utf-8")
