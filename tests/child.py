"""Running a script in an interpreter of its own, which a fault may end."""

import os
import subprocess
import sys


def environment(*first):
    """Return ours, in which Python looks in those folders and then wherever this one does."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, [*first, *sys.path]))}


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
