#!/usr/bin/env bash
# Builds labmaze, which dm_control needs, and installs it into a Python's environment:
#   tools/install_labmaze.sh [PYTHON]
# It has no wheels past Python 3.12, and its own build needs Bazel, so this compiles the same source
# with setuptools. Needs a C++ compiler and Abseil (on Debian: g++ and libabsl-dev).
set -euo pipefail

version=1.0.6
python=${1:-python3}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$python" -m pip download --no-deps --no-binary labmaze --dest "$folder" "labmaze==$version"
tar --extract --file "$folder/labmaze-$version.tar.gz" --directory "$folder"
source=$folder/labmaze-$version

cat >"$source/pyproject.toml" <<EOF
[build-system]
requires = ["setuptools", "pybind11"]
build-backend = "setuptools.build_meta"
EOF

cat >"$source/setup.py" <<EOF
from glob import glob

from pybind11.setup_helpers import Pybind11Extension
from setuptools import find_packages, setup

core = [path for path in sorted(glob("labmaze/cc/*.cc")) if not path.endswith("_test.cc")]
setup(
    name="labmaze",
    version="$version",
    install_requires=["absl-py", "numpy"],
    packages=find_packages(),
    package_data={"labmaze": ["**/*.png"]},
    ext_modules=[
        Pybind11Extension(
            f"labmaze.cc.python.{name}",
            [f"labmaze/cc/python/{name}.cc", *sources],
            include_dirs=["."],
            libraries=["absl_strings"],
        )
        for name, sources in {"_defaults": [], "_random_maze": core}.items()
    ],
)
EOF

"$python" -m pip install "$source"
