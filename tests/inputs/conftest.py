from pathlib import Path

import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the current folder, byte for byte, and give its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="p.csv", encoding="utf-8"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return name

    return write
