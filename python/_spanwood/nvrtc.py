"""Leading the engine to the NVRTC and headers that `spanwood[cuda]` installs.

The engine asks the loader for `libnvrtc.so` and then `libnvrtc.so.12`, which a library that is
already loaded answers to. It reads headers from `$CUDA_PATH/include` and `include/cccl` in that.
"""

import atexit
import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from zlib import crc32

_FOLDER = "spanwood-headers-"


@cache
def offer() -> None:
    """Make NVIDIA's wheels the engine's toolkit, unless it has one. It looks only once, later."""
    library = _installed("cuda_nvrtc/lib/libnvrtc.so.12")
    runtime = _installed("cuda_runtime/include")
    crt = _installed("cuda_nvcc/include/crt")
    cccl = _installed("cuda_cccl/include")
    if not (library and runtime and crt and cccl) or _has_toolkit():
        return
    # CuPy takes the newest NVRTC that is loaded, so its own must not be left out.
    for path in filter(None, [_installed("cu13/lib/libnvrtc.so.13"), library]):
        # That of CUDA 13 does not look beside itself for these.
        for part in [*path.parent.glob("libnvrtc-builtins.so.*"), path]:
            _load(str(part))
    headers = {path.name: path for path in runtime.iterdir()} | {"crt": crt, "cccl": cccl}
    # This passes `os.environ` by, which is where PyTorch and CuPy look for their toolkit.
    os.putenv("CUDA_PATH", _gather(headers))


def _installed(part: str) -> Path | None:
    """`import nvidia` would see only one folder, since some of the wheels have an `__init__.py`."""
    paths = (os.path.abspath(os.path.join(folder, "nvidia", part)) for folder in sys.path)
    return next(map(Path, filter(os.path.exists, paths)), None)


def _has_toolkit() -> bool:
    # A child process inherits the folder that its parent made.
    named = os.environ.get("CUDA_PATH")
    return bool(named and not Path(named).name.startswith(_FOLDER)) or _load("libnvrtc.so")


def _load(library: str) -> bool:
    """A failure is the engine's to report, and only if CUDA is wanted."""
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _gather(headers: dict[str, Path]) -> Path:
    """Return a folder that is laid out as a toolkit: in the cache if that can be written."""
    name = f"{_FOLDER}{crc32(repr(sorted(headers.items())).encode()):08x}"
    # The second is raised for a user who has no home.
    with suppress(OSError, RuntimeError):
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        return _link(headers, Path(home, "spanwood", name).absolute())

    # These take longer to import than all the rest takes to run.
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix=_FOLDER)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return _link(headers, Path(folder))


def _link(headers: dict[str, Path], folder: Path) -> Path:
    """Any number of processes may do this at once, and each mends what is missing."""
    (folder / "include").mkdir(parents=True, exist_ok=True)
    for name, target in headers.items():
        with suppress(FileExistsError):
            (folder / "include" / name).symlink_to(target)
    return folder
