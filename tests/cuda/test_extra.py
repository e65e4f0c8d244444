"""With `spanwood[cuda]`, a driver is enough. It needs a GPU, that extra, PyTorch and CuPy.

A toolkit may be installed. Each process here is started so that it can find only the driver.
"""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import child
import pytest

ROOT = Path(__file__).parents[2]

# Both searches, with tensor cores and without, and k-means.
FITS = """
import numpy as np, spanwood

for columns, dtype in [(3, np.float32), (64, np.float32), (20, np.float64)]:
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(6000, columns)) + rng.integers(0, 5, (6000, 1)) * 9).astype(dtype)
    for model in spanwood.HDBSCAN(20), spanwood.KMeans(5, random_state=0):
        expected = model.set_params(device="cpu").fit(X).labels_
        model.set_params(device="cuda").fit(X)
        assert model.device_ == "cuda:0" and expected.max() == 4
        assert (model.labels_ == expected).all()
"""

LOADED = """
print(open("/proc/self/maps").read())
"""

OTHERS = """
import cupy, torch

assert torch.arange(5.0, device="cuda").square().sum().item() == 30
assert cupy.ElementwiseKernel("int64 x", "int64 y", "y = 3 * x")(cupy.arange(5)).sum() == 30
"""


def mapped(name, maps):
    return sorted({Path(path) for path in re.findall(rf"/.*/{name}[^/\n]*$", maps, re.MULTILINE)})


@pytest.fixture
def python(tmp_path):
    """Run Python with no toolkit on the loader's path or in its cache, and no compiled kernel."""
    ctypes.CDLL("libcuda.so.1")
    maps = Path("/proc/self/maps").read_text()
    [loader], [driver] = mapped("ld-linux", maps), mapped(r"libcuda\.so", maps)
    (tmp_path / "driver").mkdir()
    for path in [*driver.parent.glob("libcuda.*"), *driver.parent.glob("libnvidia-*")]:
        (tmp_path / "driver" / path.name).symlink_to(path)
    env = {
        "PYTHONPATH": child.environment()["PYTHONPATH"],
        "LD_LIBRARY_PATH": tmp_path / "driver",
        "HOME": tmp_path,
    }

    def run(*arguments):
        program = ["--argv0", sys.executable, os.path.realpath(sys.executable)]
        command = [loader, "--inhibit-cache", *program, *arguments]
        return subprocess.check_output(command, env=env, cwd=tmp_path, text=True)

    return run


def test_the_toolkit_is_out_of_reach(python):
    listed = python("-c", "from spanwood import _native; print(_native.devices())")
    assert "cpu" in listed
    assert "cuda" not in listed


def test_fits_are_compiled_by_the_wheels(python, tmp_path):
    maps = python("-c", FITS + LOADED)
    assert "cuda_nvrtc" in {path.parts[-3] for path in mapped(r"libnvrtc\.so", maps)}
    assert all("nvidia" in path.parts for path in mapped("libnvrtc", maps))
    assert list(tmp_path.glob(".cache/spanwood/*-nvrtc12.*"))
    assert list(tmp_path.glob(".cache/spanwood/*/include/cuda_runtime.h"))


def test_the_command_uses_them(python):
    fit = ["-m", "spanwood", "hdbscan", ROOT / "examples" / "shapes.csv", "--device"]
    assert python(*fit, "cuda") == python(*fit, "cpu")


@pytest.mark.parametrize("code", [OTHERS + FITS, FITS + OTHERS], ids=["before", "after"])
def test_pytorch_and_cupy_still_work(python, code):
    assert python("-c", code + "print('done')") == "done\n"
