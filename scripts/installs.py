"""Install the last commit in each way that a user can, outside the checkout, and cluster with it.

Every way compiles Spanwood. They share CARGO_TARGET_DIR, which is temporary unless it is set.
To try only the packaging, `RUSTFLAGS=-Copt-level=0 CFLAGS=-O0` makes that several times quicker.
"""

import argparse
import os
import subprocess
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WAYS = ["wheel", "sdist", "git", "cargo"]
# The Python tests that need nothing of Linux, and no command that Cargo built.
PORTABLE_TESTS = """
after_the_fit against_sklearn brute_force compat dbscan errors estimator graphs inputs kmeans
metrics models neighbors pickles place_tiles sparse stitch superpixels trees
"""
FIT = """
import numpy as np, spanwood
X = np.loadtxt("shapes.csv", delimiter=",", skiprows=1)
labels = spanwood.HDBSCAN(min_cluster_size=15).fit(X).labels_
assert (labels == np.loadtxt("labels.csv", delimiter=",", skiprows=1, usecols=0)).all()
"""


def run(*command: str | Path, cwd: Path, **variables: str) -> None:
    subprocess.run(command, cwd=cwd, check=True, env=os.environ | variables)


def pip_install(folder: Path, requirement: str | Path) -> Path:
    """Make a Python environment in that folder, and return where its programs are."""
    venv.create(folder, with_pip=True)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    # A wheel must install with no compiler in reach.
    path = str(programs) if str(requirement).endswith(".whl") else os.environ["PATH"]
    run(programs / "pip", "install", "--quiet", "--no-compile", requirement, cwd=folder, PATH=path)
    return programs


def install(way: str, folder: Path) -> Path:
    """Return where the programs are."""
    if way not in WAYS:
        return pip_install(folder / "env", Path(way).resolve())
    clone = folder / "clone"
    run("git", "clone", "--quiet", ROOT, clone, cwd=folder)
    if way == "cargo":
        source = ["--git", clone.as_uri(), "spanwood-cli"]
        run("cargo", "install", "--locked", "--root", folder, *source, cwd=folder)
        return folder / "bin"
    if way == "git":
        return pip_install(folder / "env", f"git+{clone.as_uri()}")
    tools = pip_install(folder / "tools", "maturin")
    run(tools / "python", "scripts/licences.py", cwd=clone)
    # This tags a wheel for every system that can run it, as PyPI demands.
    build = ["build", "--release", "--compatibility", "pypi"] if way == "wheel" else ["sdist"]
    run(tools / "maturin", *build, "--out", folder / "dist", cwd=clone)
    [built] = (folder / "dist").iterdir()
    return pip_install(folder / "env", built)


def cluster(programs: Path, folder: Path, with_python: bool) -> None:
    (folder / "shapes.csv").write_bytes((ROOT / "examples" / "shapes.csv").read_bytes())
    options = ["--min-cluster-size", "15", "-o", "labels.csv", "--plot", "shapes.png"]
    run(programs / "spanwood", "devices", cwd=folder)
    run(programs / "spanwood", "hdbscan", "shapes.csv", *options, cwd=folder)
    labels = {row.split(",")[0] for row in (folder / "labels.csv").read_text().split()[1:]}
    if labels != set(map(str, range(-1, 6))):
        raise SystemExit(f"the labels are {sorted(labels)}, not six clusters and noise")
    if with_python:
        run(programs / "python", "-I", "-c", FIT, cwd=folder)


def test(programs: Path) -> None:
    """Run the portable tests on the package that is installed there, on the CPU."""
    pip = [str(programs / "python"), "-m", "pip", "install", "--quiet"]
    run(*pip, "pip>=25.1", cwd=ROOT)
    run(*pip, "--group", "dev", cwd=ROOT)
    files = [f"tests/test_{name}.py" for name in PORTABLE_TESTS.split()]
    run(programs / "pytest", "-o", "pythonpath=", *files, cwd=ROOT, SPANWOOD_TEST_DEVICE="cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    about = f"{', '.join(WAYS)}, or the file of a wheel or source distribution; all four by default"
    parser.add_argument("ways", nargs="*", default=WAYS, metavar="WAY", help=about)
    parser.add_argument("--test", action="store_true", help="also run Python tests on each package")
    args = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as scratch:
        target = os.environ.get("CARGO_TARGET_DIR") or Path(scratch, "target")
        os.environ["CARGO_TARGET_DIR"] = os.path.abspath(target)
        for way in args.ways:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            programs = install(way, folder)
            cluster(programs, folder, with_python=way != "cargo")
            if args.test and way != "cargo":
                test(programs)
            print(f"{way}: installed, and it clusters", flush=True)


if __name__ == "__main__":
    main()
