"""The wheel's command behaves as the one that Cargo builds."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command import COMMAND, WHEEL

SHAPES = Path(__file__).parents[1] / "examples" / "shapes.csv"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["hdbscan", SHAPES], 0), (["--version"], 0), (["mst", b"n\xf6ne"], 1), (["hdbscan"], 2)],
)
def test_output_and_status(arguments, status):
    ours, cargos = (
        subprocess.run([*program, *arguments], capture_output=True)
        for program in (WHEEL, [COMMAND])
    )
    assert (ours.returncode, ours.stdout) == (status, cargos.stdout)
    assert ours.stderr.split(b"\ntime")[0] == cargos.stderr.split(b"\ntime")[0]


def test_it_starts_without_numpy():
    command = [WHEEL[0], "-X", "importtime", *WHEEL[1:], "--version"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "_spanwood.command" in imports
    assert "numpy" not in imports


def test_the_package_runs_it():
    version = subprocess.check_output([sys.executable, "-m", "spanwood", "--version"])
    assert version == subprocess.check_output([COMMAND, "--version"])


def test_no_message_goes_into_a_file_when_the_streams_are_closed(tmp_path):
    closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *WHEEL]
    subprocess.run([*closed, "hdbscan", SHAPES, "-o", tmp_path / "labels.csv"], check=True)
    expected = subprocess.run([COMMAND, "hdbscan", SHAPES], capture_output=True).stdout
    assert (tmp_path / "labels.csv").read_bytes() == expected


def test_ctrl_c_ends_it_while_it_reads(tmp_path):
    os.mkfifo(pipe := tmp_path / "points.csv")
    listening = ["env", "--default-signal=INT", *WHEEL]
    # Opening the pipe waits until the command has opened it too.
    with subprocess.Popen([*listening, "hdbscan", pipe]) as command, pipe.open("w"):
        command.send_signal(signal.SIGINT)
        assert command.wait(30) == -signal.SIGINT
