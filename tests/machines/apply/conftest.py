import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def other_disk(tmp_path):
    """A folder on another file system than the test's own."""
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:  # noqa: PTH116
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture(autouse=True)
def no_flushing(monkeypatch):
    """It guards against power cuts, which no test makes, and it waits for the whole disk."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(os, "sync", lambda: None)
