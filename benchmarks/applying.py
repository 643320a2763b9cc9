"""What `apply` costs against running the script directly, as ratios measured in one run."""

import argparse
import os
import resource
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.startup import command, report, seconds

# Each run renames every file, and the next one renames it back.
RENAME = """\
import sys
from pathlib import Path

for path in sorted(Path(sys.argv[1]).iterdir()):
    path.rename(path.with_name(path.name.swapcase()))
"""
LARGE_FILES, LARGE_SIZE = 20, 10 << 20


def _photos(folder: Path, count: int, size: int = 2000) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"img_{number:06}.jpg").write_bytes(os.urandom(size))
    return folder


def _commands(script: Path, photos: Path):
    agentsm = [sys.executable, "-m", "agent", "apply", "--yes"]
    return command(*agentsm, script, photos), command(sys.executable, script, photos)


def _medians(script: Path, folders: list[Path], rounds: int) -> list[float]:
    """Of apply and of the script, for each folder. Taken in turns, after a round of warming up."""
    works = [work for folder in folders for work in _commands(script, folder)]
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def _bytes_written(script: Path, photos: Path) -> int:
    """By agentsm and all that it starts, as the kernel counts them."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    _commands(script, photos)[0]()
    return 512 * (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - before)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=11)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        os.environ["XDG_DATA_HOME"] = str(top / "data")
        (script := top / "rename.py").write_text(RENAME)
        counts = (1, given.files // 10, given.files)
        folders = [_photos(top / f"photos-{n}", count) for n, count in enumerate(counts)]
        start, bare, tenth, _, ours, direct = _medians(script, folders, given.rounds)
        shutil.rmtree(folders[-1])
        written = _bytes_written(script, _photos(top / "large", LARGE_FILES, LARGE_SIZE))
    ours, tenth, direct = ours - start, tenth - start, direct - bare
    share = written / (LARGE_FILES * LARGE_SIZE)
    results = [
        report(
            f"plan and apply on {given.files:,} files, beyond start-up ({start:.2f} s)",
            f"{ours:.3f} s / {direct:.3f} s = {ours / direct:.2f}x (target 5x)",
            ours <= 5 * direct,
        ),
        report(
            "ten times the files",
            f"{ours:.3f} s / {tenth:.3f} s = {ours / tenth:.2f}x (target 12x)",
            ours <= 12 * tenth,
        ),
        report(
            f"written to rename {LARGE_FILES * LARGE_SIZE >> 20} MiB",
            f"{written / (1 << 20):.1f} MiB = {share:.1%} (target 5%)",
            share <= 0.05,
        ),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
