"""The package's names, which load on first use."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import bridgeval as bv

# Forgetting the package between names makes each the first to be used.
EACH_FIRST = """
import sys
import bridgeval
for name in bridgeval.__all__:
    for module in [module for module in sys.modules if module.startswith("bridgeval")]:
        del sys.modules[module]
    getattr(__import__("bridgeval"), name)
"""


def test_every_name_can_be_the_first_one_used():
    subprocess.run([sys.executable, "-c", EACH_FIRST], check=True)


def test_a_wrong_key_lists_the_right_ones():
    world = bv.simulate.WORLDS["linear"]
    found = bv.diagnose(world.episodes(300, 1), world.policy)
    for mapping in (found, found.comparison):
        assert "typo" not in mapping
        with pytest.raises(bv.BridgevalError, match=f"^No .*'typo'. Use one of .*{next(iter(mapping))}"):
            mapping["typo"]


@pytest.mark.parametrize("name", ["Settings", "Columns", "Log", "Reading", "Sample"])
def test_a_common_word_names_at_most_one_thing(name):
    definition = re.compile(rf"^(class {name}\b|{name}( =|:))", re.MULTILINE)
    sources = Path(bv.__file__).parent.rglob("*.py")
    assert len([path for path in sources if definition.search(path.read_text(encoding="utf-8"))]) <= 1
