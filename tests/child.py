"""Running a script in an interpreter of its own, which a fault may end."""

import os
import subprocess
import sys
from pathlib import Path

import spanwood


def environment():
    """Return ours, with the package under test and this folder on Python's path."""
    folders = Path(spanwood.__file__).parents[1], Path(__file__).parent
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def run(script, *args, **variables):
    """Return what it prints."""
    return subprocess.run(
        [sys.executable, "-c", script, *args],
        env=environment() | variables,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=300,  # So that a failure ends.
    ).stdout
