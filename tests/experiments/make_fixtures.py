"""Writes the files of format 1 that the tests must always be able to open.

Run it as `python tests/experiments/make_fixtures.py`. After a release, add files for a new format
instead of replacing these.
"""

import shutil
import tempfile
from pathlib import Path

import tiny

if __name__ == "__main__":
    shutil.rmtree(tiny.FIXTURES, ignore_errors=True)
    run = tiny.FIXTURES / "run"
    tiny.train(tiny.CART_POLE, run, steps=120)
    shutil.rmtree(run / "tensorboard")  # Its file is named after the machine.
    (run / ".lock").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tiny.train(tiny.MAZE, Path(scratch))
        shutil.copy(Path(scratch, "agent.zip"), tiny.FIXTURES / "maze_agent.zip")
