"""A kernel cache that is damaged or cannot be written only costs time. They need a GPU."""

import os
import subprocess
import sys

import pytest

FIT = """
import resource, sys
import numpy as np, spanwood

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]), -1))
source, target, weight = np.random.default_rng(0).integers(0, 999, (3, 5000))
found, expected = (
    spanwood.spanning_forest(source, target, weight, device=name) for name in ("cuda", "cpu")
)
assert found.edges.tolist() == expected.edges.tolist()
"""


def fit(cache, largest_file=-1):
    command = [sys.executable, "-c", FIT, str(largest_file)]
    variables = os.environ | {"XDG_CACHE_HOME": str(cache)}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "panicked" not in done.stderr


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[: len(whole) // 2], lambda whole: whole.replace(b"\x18a", b"\x18b")],
    ids=["cut short", "changed"],
)
def test_damaged_kernels_are_compiled_again_and_kept(tmp_path, damage):
    fit(tmp_path)
    (kernels,) = tmp_path.rglob("chunk0.cbor")
    whole = kernels.read_bytes()
    assert kernels.with_name("seal").read_text().startswith(f"{len(whole)} ")
    assert damage(whole) != whole
    kernels.write_bytes(damage(whole))
    fit(tmp_path)
    assert kernels.stat().st_size > len(whole) * 0.9
    written = kernels.stat().st_mtime_ns
    fit(tmp_path)
    assert kernels.stat().st_mtime_ns == written


def test_a_folder_that_cannot_be_made_is_done_without(tmp_path):
    (tmp_path / "spanwood").write_text("a file")
    fit(tmp_path)


def test_a_full_disk_is_done_without(tmp_path):
    fit(tmp_path, largest_file=1000)
    assert not any(tmp_path.rglob("chunk0.cbor"))
