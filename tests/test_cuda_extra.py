"""What `spanwood[cuda]` does to a process, with stand-ins that are laid out as NVIDIA's wheels are.

`tests/cuda/test_extra.py` runs the real ones on a GPU.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HEADERS = {
    "cuda_runtime.h": "cuda_runtime/include/cuda_runtime.h",
    "crt/mma.h": "cuda_nvcc/include/crt/mma.h",
    "cccl/nv/target": "cuda_cccl/include/nv/target",
}

# It prints what the engine would then find, looking as the engine does.
PROBE = f"""
import ctypes, json, os, pathlib, sys

class Loader(ctypes.CDLL):
    def __init__(self, name):
        if name == "libnvrtc.so" and "LD_LIBRARY_PATH" not in os.environ:
            raise OSError("a toolkit on this machine is not part of the test")
        super().__init__(name)

ctypes.CDLL = Loader
exec(sys.argv[1])
from _spanwood import nvrtc
nvrtc.offer()

def version(name):
    try:
        return Loader(name).version()
    except (OSError, AttributeError):
        return None

getenv = Loader(None).getenv
getenv.restype = ctypes.c_char_p
root = os.fsdecode(getenv(b"CUDA_PATH") or b"")
paths = {{name: pathlib.Path(root, "include", name) for name in {list(HEADERS)}}}
print(json.dumps(dict(
    nvrtc=version("libnvrtc.so") or version("libnvrtc.so.12"),
    newest=[version("libnvrtc.so.13"), version("libnvrtc-builtins.so.13.0")],
    root=root,
    headers={{name: path.read_text() for name, path in paths.items() if path.exists()}},
    seen_by_python=os.environ.get("CUDA_PATH"),
)))
"""


def library(path, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-xc", "-", f"-Wl,-soname,{path.name}", "-o", path]
    subprocess.run(command, input=f"int version() {{ return {version}; }}", text=True, check=True)


@pytest.fixture
def wheels(tmp_path):
    folder = tmp_path / "site packages" / "nvidia"
    library(folder / "cuda_nvrtc/lib/libnvrtc.so.12", 12)
    for header in HEADERS.values():
        (folder / header).parent.mkdir(parents=True)
        (folder / header).write_text(header)
    (folder / "__init__.py").touch()
    return folder


@pytest.fixture
def probe(tmp_path, wheels):
    def run(before="", **variables):
        folders = [Path(__file__).parents[1] / "python", wheels.parent, tmp_path / "other site"]
        env = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "HOME": tmp_path, **variables}
        command = [sys.executable, "-S", "-c", PROBE, before]
        return json.loads(subprocess.check_output(command, env=env, cwd=tmp_path))

    return run


def test_the_wheels_become_the_engines_toolkit_and_no_one_elses(probe, tmp_path):
    found = probe()
    assert (found["nvrtc"], found["headers"], found["seen_by_python"]) == (12, HEADERS, None)
    assert Path(found["root"]).parent == tmp_path / ".cache" / "spanwood"


def test_they_may_be_in_two_folders_beside_those_of_cuda_13(probe, wheels, tmp_path):
    other = tmp_path / "other site" / "nvidia"
    library(other / "cu13/lib/libnvrtc.so.13", 13)
    library(other / "cu13/lib/libnvrtc-builtins.so.13.0", 130)
    shutil.move(wheels / "cuda_nvcc", other)
    found = probe()
    assert (found["nvrtc"], found["newest"], found["headers"]) == (12, [13, 130], HEADERS)


@pytest.mark.parametrize("wheel", ["cuda_nvrtc", "cuda_runtime", "cuda_nvcc", "cuda_cccl"])
def test_without_one_of_them_nothing_changes(probe, wheels, wheel):
    shutil.rmtree(wheels / wheel)
    found = probe()
    assert (found["nvrtc"], found["root"]) == (None, "")


def test_a_toolkit_comes_first(probe, tmp_path):
    found = probe(CUDA_PATH="/toolkit")
    assert (found["nvrtc"], found["root"]) == (None, "/toolkit")
    library(tmp_path / "lib/libnvrtc.so", 11)
    found = probe(LD_LIBRARY_PATH=tmp_path / "lib")
    assert (found["nvrtc"], found["root"]) == (11, "")


def test_a_child_process_loads_them_too_and_mends_the_folder(probe):
    parent = probe()
    Path(parent["root"], "include", "crt").unlink()
    child = probe(CUDA_PATH=parent["root"])
    assert (child["nvrtc"], child["root"], child["headers"]) == (12, parent["root"], HEADERS)


HOMELESS = "import pwd; del os.environ['HOME']; pwd.getpwuid = {}.__getitem__"


@pytest.mark.parametrize("before", ["os.environ['XDG_CACHE_HOME'] = os.devnull", HOMELESS])
def test_without_a_cache_the_headers_last_as_long_as_the_process(probe, tmp_path, before):
    found = probe(before, TMPDIR=tmp_path)
    assert found["headers"] == HEADERS
    assert [path.name for path in tmp_path.iterdir()] == ["site packages"]


def test_a_damaged_library_is_left_for_the_engine_to_report(probe, wheels):
    (wheels / "cuda_nvrtc/lib/libnvrtc.so.12").write_text("cut short")
    assert probe()["nvrtc"] is None
