import os
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import gymnasium as gym

ROOT = Path(__file__).parents[2]

SCRIPT = """
import sys, gymnasium, forecaster_envs
assert forecaster_envs.__file__.startswith(sys.argv[1])
image = gymnasium.make("EgoAntMaze-S-v0").reset(seed=0)[0]["image"]
assert not {"torch", "stable_baselines3", "dm_control", "OpenGL"} & sys.modules.keys()
sys.stdout.buffer.write(image.tobytes())
"""


def test_it_runs_with_no_writable_cache_and_without_opengl_or_torch(tmp_path):
    package = tmp_path / "forecaster_envs"
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "forecaster_envs", package, ignore=skip)
    shutil.copytree(ROOT / "assets", package / "assets", ignore=skip)
    # A file in place of each cache folder stops even root, whom permissions would not.
    blocked = package / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, str(package)],
        cwd=tmp_path,
        env=os.environ | homes | {"MUJOCO_GL": "disable"},
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode()
    assert result.stdout == gym.make("EgoAntMaze-S-v0").reset(seed=0)[0]["image"].tobytes()
    assert not list(tmp_path.rglob("*.nbi"))


def test_setup_cfg_lists_every_package():
    config = ConfigParser()
    config.read(ROOT / "setup.cfg")
    folders = {path.parent.relative_to(ROOT) for path in ROOT.glob("forecaster_*/**/*.py")}
    expected = {".".join(folder.parts) for folder in folders} | {"forecaster_envs.assets"}
    assert set(config["options"]["packages"].split()) == expected
