"""The command loses nothing that is already where its outputs go."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import COMMAND

LABELS = "label,probability\n" + 3 * "0,1\n" + 3 * "1,1\n"
CENTRES = "label,x\n0,1\n1,11\n"
FIT = f"'{COMMAND}' hdbscan in.csv --min-cluster-size 3 --min-samples 2"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount or give files away")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("x\n0\n1\n2\n10\n11\n12\n")


def shell(line, status=0):
    """Return what a line, in which FIT is the command, says on standard error."""
    done = subprocess.run(["bash", "-c", line.replace("FIT", FIT)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def read(name):
    return Path(name).read_text().replace(".0\n", "\n")


@pytest.mark.parametrize(
    ("arguments", "added"),
    [
        *(
            (f"-o {name} >> log", LABELS)
            for name in ("/dev/fd/1", "/proc/self/fd/1", "link", "log")
        ),
        ("-o /dev/fd/7 7>> log", LABELS),
        ("-o >(cat >> log); wait $!", LABELS),
        *((f"--centroids {name} 2>> log", CENTRES) for name in ("/dev/stderr", "log")),
        ("--centroids /dev/stderr >> log 2>&1", CENTRES + LABELS),
    ],
)
def test_a_log_is_added_to(arguments, added):
    Path("log").write_text("earlier\n")
    Path("link").symlink_to("/dev/stdout")
    shell(f"FIT {arguments}")
    assert read("log").startswith("earlier\n" + added)


def test_a_descriptor_keeps_its_place_in_the_file():
    shell("{ echo before >&3; FIT -o /dev/fd/3; echo after >&3; } 3> log")
    assert read("log") == f"before\n{LABELS}after\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--centroids old >> old", "two outputs"),
        ("--centroids hard -o old", "two outputs"),
        ("--centroids dangling -o new", "two outputs"),
        ("--centroids /dev/fd/3 3>> old -o old", "two outputs"),
        ("--centroids /dev/fd/1", "two outputs"),
        (">> in.csv", "this is the input"),
        ("-o /dev/fd/3 3< old", "cannot write"),
        ("-o /dev/fd/9", "cannot write"),
        ("-o loop", "loop"),
    ],
)
def test_outputs_that_cannot_all_be_kept_are_refused(arguments, message):
    shell("echo earlier > old; ln old hard; ln -s new dangling; ln -s loop loop")
    before = {name: read(name) for name in ("old", "in.csv")}
    assert message in shell(f"FIT {arguments}", status=1)
    assert {name: read(name) for name in before} == before


def test_a_link_to_no_file_is_followed():
    shell("mkdir a b; ln -s ../b/second a/first; ln -s labels b/second; FIT -o a/first")
    assert Path("a/first").is_symlink()
    assert read("b/labels") == LABELS


@needs_root
@pytest.mark.parametrize("folder", ["rw", "ro"])
def test_a_file_that_is_bound_into_a_container_is_written(folder):
    Path("inside").write_text(
        f"mount --bind box box; mount -o remount,bind,{folder} box;"
        f" mount --bind host box/out; mount -o remount,bind,rw box/out; {FIT} -o box/out"
    )
    shell("mkdir box; touch box/out; seq 99 > host; unshare --mount sh -e inside")
    assert (read("host"), os.listdir("box")) == (LABELS, ["out"])


@needs_root
@pytest.mark.parametrize("prefix", ["", "setpriv --bounding-set=-chown"], ids=["root", "no chown"])
def test_a_replaced_file_keeps_its_owner_and_attributes(prefix):
    shell("echo old > out; chown 1234:5678 out; chmod 660 out")
    os.setxattr("out", "user.note", b"kept")
    shell(f"{prefix} FIT -o out")
    found = os.stat("out")
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 5678, 0o660)
    assert (read("out"), os.getxattr("out", "user.note")) == (LABELS, b"kept")


@pytest.mark.parametrize("in_degrees", [True, False])
def test_centres_and_medians_cross_the_date_line(in_degrees):
    fiji = [(-17 + at / 100, (at / 50 + 360.02) % 360 - 180) for at in range(-3, 4)]
    places = np.r_[fiji, [(48 + at / 100, 2) for at in range(-3, 4)]]
    unit = 1 if in_degrees else np.pi / 180
    pd.DataFrame(places * unit, columns=["lat", "lon"]).to_csv("in.csv", index=False)
    scale = "--scale radians" if in_degrees else ""
    shell(f"'{COMMAND}' hdbscan in.csv --metric haversine {scale} --clusters k --centroids c")
    expected = np.array([[-17, -179.98], [48, 2]]) * unit
    np.testing.assert_allclose(pd.read_csv("c")[["lat", "lon"]], expected, rtol=1e-5)
    np.testing.assert_allclose(pd.read_csv("k")[["median_lat", "median_lon"]], expected, rtol=1e-9)
