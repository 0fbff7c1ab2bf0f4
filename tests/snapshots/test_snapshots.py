"""The text, Markdown and JSON of each kind of result, against what was last accepted.

After a change that is meant, run with ACCEPT=1 and read the difference in git.
"""

import json
import os
from pathlib import Path

import pytest
from snapshots.results import RESULTS

ACCEPTED = Path(__file__).parent / "accepted"


def lines(content, path=""):
    """JSON with a line for each estimate or list, and floats to six digits."""
    if isinstance(content, list) and any(isinstance(item, dict) for item in content):
        content = dict(enumerate(content))
    if isinstance(content, dict) and any(isinstance(v, dict | list) for v in content.values()):
        return [line for key in sorted(content) for line in lines(content[key], f"{path}/{key}")]
    return [f"{path} {json.dumps(content, sort_keys=True)}"]


def rounded(text):
    return float(f"{round(float(text), 9):.6g}") + 0


@pytest.mark.parametrize("name", RESULTS)
def test_the_output_is_as_accepted(name, tmp_path):
    result = RESULTS[name](tmp_path)
    content = json.loads(result.to_json(), parse_float=rounded)
    assert json.loads(json.dumps(result.to_dict()), parse_float=rounded) == content
    if name == "labels_many":  # Three classes show the form as well as all.
        content |= {key: content[key][:3] for key in ("classes", "confusions")}
    parts = result.to_text(100), result.to_markdown(), "\n".join(lines(content))
    output, accepted = "\n\n====\n\n".join(parts) + "\n", ACCEPTED / f"{name}.txt"
    if os.environ.get("ACCEPT"):
        accepted.write_text(output, "utf-8")
    assert output == accepted.read_text("utf-8")
