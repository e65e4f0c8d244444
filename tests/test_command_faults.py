"""The command with a full disk, little memory, and input past its limits."""

import io
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND
from PIL import Image


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(line, limits=()):
    """Return the message of a shell's line that fails, under some limits on resources."""

    def limit():
        # A write past the limit then fails, as on a full disk.
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        for kind, most in dict(limits).items():
            resource.setrlimit(kind, (most, most))

    line = line.replace("spanwood", f"'{COMMAND}'") + " --threads 2"
    done = subprocess.run(line, shell=True, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "args",
    [
        *(f"hdbscan in.csv -o out.{kind}" for kind in ("csv", "csv.gz", "parquet")),
        *("hdbscan in.csv --plot out.png", "hdbscan in.csv --plot-tree out.svg"),
        *("kmeans in.csv -k 2 --save out.safetensors", "mst in.csv -o out.tsv"),
        *(f"superpixels in/a.png -n 500 -o out.{kind}" for kind in ("png", "tif", "npy")),
        "superpixels in/a.png -n 9 --overlay out.png",
        *(f"stitch in --grid 1x1 -o out.{kind}" for kind in ("png", "tif")),
    ],
)
def test_a_full_disk_leaves_only_the_old_file(args):
    rng, output = np.random.default_rng(0), Path(args.split()[-1])
    np.savetxt("in.csv", rng.integers(0, 999, (500, 3)), "%d", ",")
    Path("in").mkdir()
    Image.fromarray(rng.integers(0, 255, (50, 50), np.uint8)).save("in/a.png")
    subprocess.run([COMMAND, *args.split()], check=True, capture_output=True)
    whole, before = output.read_bytes(), set(Path().iterdir())
    # The last bytes are the easiest to lose unnoticed.
    for room in (len(whole) // 2, len(whole) - 1):
        message = refusal(f"spanwood {args}", {resource.RLIMIT_FSIZE: room})
        assert message.startswith(f"error: {output}: cannot write")
        assert (output.read_bytes(), set(Path().iterdir())) == (whole, before)


def test_a_full_standard_output_is_an_error():
    message = refusal("seq 9 | spanwood hdbscan - > /dev/full")
    assert message.startswith("error: standard output: cannot write: No space left")


def npy_header(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    Path("header").write_bytes(header.getvalue())


@pytest.mark.parametrize(
    "line",
    [
        "yes 1,2,3,4,5,6,7,8 | spanwood hdbscan -",
        "yes a name | spanwood hdbscan in.csv --keep-from -",
        "yes 1 2 3 | spanwood mst -",
        "seq inf | sed 's/$/-is-a-long-name-for-a-node b/' | spanwood mst -",
        "cat header /dev/zero | spanwood kmeans - -k 2",
    ],
)
def test_input_that_outgrows_the_memory_is_refused(line):
    Path("in.csv").write_text("1\n2\n")
    npy_header((2**31 - 1, 9))
    message = refusal(line, {resource.RLIMIT_AS: 400 << 20})
    assert re.search(r"standard input.*out of memory.*another \d+ MiB.*give \d+ MiB", message)


@pytest.mark.parametrize(
    ("line", "shape", "message"),
    [
        ("spanwood hdbscan /dev/zero", (), "NUL bytes"),
        ("tr '\\0' 1 < /dev/zero | spanwood mst -", (), "line 1: a line .* over 16 MiB"),
        ("(seq 999; echo '\"'; yes) | spanwood hdbscan -", (), "line 1000: .* over 16 MiB"),
        ("seq -s, 65537 | spanwood hdbscan -", (), "65537 columns, but the limit is 65536"),
        ("spanwood hdbscan header", (1, 65537), "65537 columns, but the limit is 65536"),
        ("spanwood hdbscan header", (2**31, 1), "rows, but the limit is 2147483647"),
        ("echo p sp 9 2147483648 | spanwood mst -", (), "edges, but the limit is 2147483647"),
        ("spanwood stitch --layout /dev/zero", (), "over 128 MiB"),
    ],
)
def test_input_past_a_limit_is_refused_before_its_end(line, shape, message):
    npy_header(shape)
    assert re.search(message, refusal(line, {resource.RLIMIT_AS: 1 << 30}))
