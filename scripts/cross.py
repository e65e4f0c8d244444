"""Build for ARM or Windows on x86-64 Linux, and test the result under an emulator.

It runs the Rust tests that need no GPU. Then the command does each job there and here, and every
file that it writes must have the same bytes. Run `scripts/develop` first, and this with the Python
of `.venv`. It needs these of Debian's packages:

    arm      gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    windows  gcc-mingw-w64-x86-64 wine wine64

Rust's standard library comes from `rustup target add`. Without that it is built from the
toolchain's `rust-src`.
"""

import argparse
import atexit
import filecmp
import glob
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")


@dataclass
class Platform:
    target: str
    linker: str
    emulator: list[str]
    program: str
    # Whether a shell would replace a `*` by the names of files.
    expands_wildcards: bool


PLATFORMS = {
    "arm": Platform(
        target="aarch64-unknown-linux-gnu",
        linker="aarch64-linux-gnu-gcc",
        emulator=["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
        program="spanwood",
        expands_wildcards=True,
    ),
    "windows": Platform(
        target="x86_64-pc-windows-gnu",
        linker="x86_64-w64-mingw32-gcc",
        emulator=["wine"],
        program="spanwood.exe",
        expands_wildcards=False,
    ),
}

# Each writes into `out`. Floats are written with all their digits.
JOBS = [
    "hdbscan shapes.csv --min-cluster-size 15 -o out/a.csv --plot out/a.png --plot-tree out/b.svg",
    "hdbscan narrow.npy --outlier-scores --assign-noise -o out/a.csv --save out/a.safetensors",
    "hdbscan wide.npy --min-samples 10 -o out/a.csv --medoids out/b.csv --save out/a.safetensors",
    "hdbscan wide.npy --metric manhattan -o out/a.parquet --centroids out/b.csv",
    "hdbscan narrow.npy --metric chebyshev --cluster-selection-method leaf -o out/a.csv",
    "hdbscan places.npy --metric haversine -o out/a.csv --centroids out/b.csv --plot out/a.svg",
    "hdbscan customers.csv --scale robust --missing median --keep name --clusters out/a.csv",
    "dbscan narrow.npy --eps 0.5 -o out/a.csv",
    "dbscan narrow.npy --eps 0.5 --boxsize 40 --min-samples 1 -o out/a.csv",
    "dbscan quakes.csv --metric haversine --eps 100km -o out/a.csv",
    "topics wide.npy --layers --outlier-scores --map -o out/a.csv",
    "topics wide.npy --approximate -k 9 -o out/a.csv",
    "topics tickets.parquet --keep text --clusters out/a.csv --plot out/a.html -o out/b.csv",
    "kmeans wide.npy -k 300 --metric cosine -o out/a.csv --centres out/b.csv",
    "kmeans narrow.npy -k 40 -o out/a.csv --centres out/b.csv",
    "kmeans subscribers.csv -k 3 --categorical plan,paper -o out/a.csv --save out/a.safetensors",
    "neighbors wide.npy -k 12 --metric cosine -o out/a.csv",
    "neighbors places.npy -k 5 --metric haversine -o out/a.csv",
    "neighbors narrow.npy --radius 0.2 -o out/a.csv",
    "predict models/v1-hdbscan.safetensors models/new.csv --outlier-scores -o out/a.csv",
    "predict models/v1-kmeans.safetensors models/new.csv -o out/a.csv",
    "mst roads.csv -o out/a.csv",
    "superpixels photo.jpg -n 600 --sigma 1.3 -o out/a.npy --overlay out/a.png",
    "superpixels frames/*.png -n 100 -o out/{name}.png",
    "stitch scan --grid 6x6 -o out/a.ome.tif --positions out/a.csv --report out/a.png",
    "stitch acquisition -o out/a.ome.zarr --project max --flat-field",
]


# Rust's standard library takes its random numbers from this function, which Wine 8 lacks.
PROCESS_PRNG = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL ProcessPrng(PBYTE out, SIZE_T size) { return RtlGenRandom(out, size); }
"""


def prepare_wine(compiler: str) -> None:
    # A prefix links to the whole file system, so linters must not find one in the checkout.
    prefix = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, prefix)
    atexit.register(subprocess.run, ["wineserver", "--wait"])
    os.environ.update(WINEPREFIX=str(prefix), WINEDEBUG="-all")
    library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
    subprocess.run(["wine", "wineboot"], check=True)
    if not library.exists():
        words = [compiler, "-shared", "-o", str(library), "-x", "c", "-"]
        subprocess.run(words, input=PROCESS_PRNG, text=True, check=True)


def rustc(*arguments: str | Path) -> str:
    return subprocess.check_output(["rustc", *arguments], text=True).strip()


def cargo(platform: Platform, command: str, *arguments: str) -> bool:
    """Run Cargo on every crate but those of the GPU and Python, and return whether it succeeded."""
    prefix = "CARGO_TARGET_" + platform.target.upper().replace("-", "_")
    settings = {
        f"{prefix}_LINKER": platform.linker,
        f"{prefix}_RUNNER": " ".join(platform.emulator),
    }
    options = ["--target", platform.target, "--profile", "quick", "--no-default-features"]
    options += ["--workspace", "--exclude", "spanwood-gpu", "--exclude", "spanwood-python"]
    if not Path(rustc("--print", "target-libdir", "--target", platform.target)).exists():
        settings["RUSTC_BOOTSTRAP"] = "1"
        options.append("-Zbuild-std")
    words = ["cargo", command, *options, *arguments]
    return subprocess.run(words, cwd=ROOT, env=os.environ | settings).returncode == 0


def write_inputs(folder: Path) -> None:
    subprocess.run([sys.executable, ROOT / "examples" / "make_inputs.py", folder], check=True)
    shutil.copytree(ROOT / "tests" / "models", folder / "models")
    rng = np.random.default_rng(0)

    def clumps(rows: int, columns: int) -> np.ndarray:
        return rng.normal(rng.choice(rng.normal(0, 5, (30, columns)), rows), size=(rows, columns))

    np.save(folder / "narrow.npy", clumps(30_000, 3))
    np.save(folder / "wide.npy", clumps(6000, 100).astype(np.float32))
    np.save(folder / "places.npy", 3 * clumps(20_000, 2))


def outputs(command: list[str], job: str, folder: Path, *, expand: bool) -> Path:
    """Do a job, and return a new folder of what it wrote."""
    (folder / "out").mkdir()
    for word in job.split():
        names = sorted(glob.glob(word, root_dir=folder)) if expand and "*" in word else [word]
        command = [*command, *names]
    with (folder / "out" / "stdout").open("wb") as stdout:
        command = [*command, "--device", "cpu"]
        done = subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{job}: {done.stderr}")
    return (folder / "out").rename(tempfile.mkdtemp(dir=folder))


def differing(one: Path, other: Path) -> list[str]:
    files = [(top, path) for top in (one, other) for path in top.rglob("*") if path.is_file()]
    names = sorted({str(path.relative_to(top)) for top, path in files})
    _, unequal, missing = filecmp.cmpfiles(one, other, names, shallow=False)
    return unequal + missing


def compare(platform: Platform) -> bool:
    """Return whether every job writes the same there and here."""
    there = [*platform.emulator, str(TARGET / platform.target / "quick" / platform.program)]
    are_same = True
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(folder := Path(scratch))
        for job in JOBS:
            expected = outputs([sys.executable, "-m", "spanwood"], job, folder, expand=True)
            found = outputs(there, job, folder, expand=platform.expands_wildcards)
            names = differing(expected, found)
            print(f"{job}: {'DIFFERS in ' + ', '.join(names) if names else 'the same'}", flush=True)
            are_same &= not names
    return are_same


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("--no-tests", action="store_true", help="only compare the jobs' outputs")
    args = parser.parse_args()
    platform = PLATFORMS[args.platform]
    if not cargo(platform, "build", "--bins", "--tests"):
        raise SystemExit("the build failed")
    if args.platform == "windows":
        prepare_wine(platform.linker)
    else:
        os.environ["SPANWOOD_TEST_EMULATOR"] = " ".join(platform.emulator)
    are_same = compare(platform)
    passed = args.no_tests or cargo(platform, "test", "--tests", "--no-fail-fast")
    raise SystemExit(not (are_same and passed))


if __name__ == "__main__":
    main()
