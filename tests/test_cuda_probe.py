"""Which NVIDIA GPUs count as usable, with stand-ins for the driver and for NVRTC."""

import os
import subprocess

import pytest
from command import COMMAND

DRIVER = """
#include <string.h>
static const int gpus[] = {GPUS};
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = sizeof gpus / sizeof *gpus; return 0; }
int cuDeviceGet(int *gpu, int number) { *gpu = number; return 0; }
int cuDeviceGetName(char *name, int length, int gpu) { strcpy(name, "Name"); return 0; }
int cuDeviceGetAttribute(int *value, int name, int gpu) {
    *value = name == 75 ? gpus[gpu] / 10 : gpus[gpu] % 10;
    return 0;
}
/* A job gets no further than this. */
int cuDevicePrimaryCtxRetain(void **context, int gpu) { return 2; }
int cuGetErrorName(int code, const char **text) { *text = "STAND_IN"; return 0; }
int cuGetErrorString(int code, const char **text) { *text = "stand-in"; return 0; }
"""

NVRTC = """
#include <string.h>
static const int targets[] = {TARGETS};
int nvrtcVersion(int *major, int *minor) { *major = VERSION / 10; *minor = VERSION % 10; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = sizeof targets / sizeof *targets; return 0; }
int nvrtcGetSupportedArchs(int *all) { memcpy(all, targets, sizeof targets); return 0; }
"""
TARGETS = {126: "50,60,70,75,80,86,89,90", 130: "75,80,86,89,90,100,120"}


@pytest.fixture
def machine(tmp_path):
    def run(gpus, version, *arguments):
        macros = [f"-DGPUS={gpus}", f"-DVERSION={version}", f"-DTARGETS={TARGETS[version]}"]
        for name, source in (("cuda", DRIVER), ("nvrtc", NVRTC)):
            command = ["cc", "-shared", "-fPIC", *macros, "-xc", "-", "-o", f"lib{name}.so"]
            subprocess.run(command, input=source, text=True, check=True, cwd=tmp_path)
        (tmp_path / "include").mkdir(exist_ok=True)
        (tmp_path / "include" / "cuda_runtime.h").touch()
        env = os.environ | dict.fromkeys(["LD_LIBRARY_PATH", "CUDA_PATH"], str(tmp_path))
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run([COMMAND, *arguments], input="0 1\n", env=env, **streams).stdout

    return run


@pytest.mark.parametrize(
    ("gpu", "version", "remedy"), [(120, 126, "newer"), (100, 126, "newer"), (70, 130, "older")]
)
def test_a_gpu_that_nvrtc_cannot_compile_for_is_passed_over(machine, gpu, version, remedy):
    gpus, reason = f"{gpu},90", f"cannot compile for its architecture, sm_{gpu}"
    first, second = (row for row in machine(gpus, version, "devices").split("\n") if "cuda" in row)
    assert first.split()[:2] == ["cuda:0", "unusable"]
    assert reason in first
    assert f"{remedy} NVRTC" in first
    assert second.split() == ["cuda:1", "usable", "Name"]
    assert reason in machine(gpus, version, "mst", "-", "--device", "cuda")
    assert "device cuda:1 " in machine(gpus, version, "mst", "-", "--device", "gpu")
    # With no other gpu, wgpu is tried.
    assert "wgpu" in machine(gpu, version, "mst", "-", "--device", "gpu").replace(
        "through wgpu", ""
    )
