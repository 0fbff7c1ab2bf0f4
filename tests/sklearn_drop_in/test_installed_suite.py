"""scikit-learn's own tests, from the installed package, with our functions swapped in."""

import os
import re
import subprocess
import sys
from pathlib import Path

MODULES = ["sklearn.metrics.tests.test_classification", "sklearn.metrics.tests.test_ranking"]
LEFT_OUT = {
    "test_confusion_matrix_dtype": "it requires a sum of weights to overflow into a count of -2",
}


def test_the_installed_tests_pass(tmp_path):
    (tmp_path / "pytest.ini").touch()
    options = ["-p", "swap", "-p", "no:cacheprovider", "-q", "--tb=short", "-W", "ignore"]
    chosen = " and ".join(f"not {name}" for name in LEFT_OUT)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-k", chosen, "--pyargs", *MODULES],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    passed, left_out = re.search(r"(\d+) passed.* (\d+) deselected", run.stdout).groups()
    assert int(left_out) < 0.01 * int(passed)
