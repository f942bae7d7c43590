"""The benchmarks run too long for the tests, so this only checks that what they import still exists."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "benchmarks"


def test_every_benchmark_imports():
    skipped = set() if sys.platform == "linux" else {"scale", "cluster"}
    names = sorted({path.stem for path in FOLDER.glob("*.py")} - skipped)
    subprocess.run([sys.executable, "-B", "-c", f"import {', '.join(names)}"], cwd=FOLDER, check=True)
