"""Everything that is public, which no release may take away, is listed in `tests/surface`.

After a change that is meant, `python tests/test_surface.py` writes the lists again.
"""

import inspect
import os
import re
import subprocess
from pathlib import Path

import pytest
from command import COMMAND, TARGET

import spanwood.dask
from spanwood import _trees

ROOT = Path(__file__).parents[1]
LISTS = ROOT / "tests" / "surface"
MODULES = [spanwood, spanwood.compat, spanwood.compat.hdbscan, spanwood.csgraph, spanwood.dask]
MODULES.append(spanwood.compat.hdbscan.flat)
# Classes that have no public name, by the attribute that holds one.
RETURNED = {
    "spanwood.HDBSCAN().condensed_tree_": _trees.CondensedTree,
    "spanwood.HDBSCAN().minimum_spanning_tree_": _trees.SpanningTree,
    "spanwood.HDBSCAN().single_linkage_tree_": _trees.SingleLinkageTree,
}


def python_objects():
    """Yield each name and what it stands for, but for what scikit-learn's classes add."""
    named = [(f"{m.__name__}.{name}", getattr(m, name)) for m in MODULES for name in m.__all__]
    for name, value in [*named, *RETURNED.items()]:
        if name not in RETURNED:
            yield name, value
        if inspect.isclass(value):
            ours = [base for base in value.__mro__ if base.__module__.startswith("spanwood")]
            for member in sorted({key for base in ours for key in vars(base) if key[0] != "_"}):
                if not member.endswith("_request"):
                    yield f"{name}.{member}", inspect.getattr_static(value, member)


def signature(function):
    found = inspect.signature(function).parameters.values()
    public = [one for one in found if one.name != "self" and one.name[0] != "_"]
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in public]))


def python():
    for name, value in python_objects():
        yield name + (signature(value) if callable(value) else "")
        if inspect.isclass(value):
            section = re.search(
                r"^Attributes\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(value), re.M | re.S
            )
            for names in re.findall(r"^(\w[\w, ]*) :", section[1] if section else "", re.M):
                yield from (f"{name}.{attribute}" for attribute in names.split(", "))


def command():
    def usage(*words):
        return subprocess.check_output([COMMAND, *words, "-h"], text=True)

    for name in re.findall(r"^  (?!help)([a-z]+)  ", usage(), re.MULTILINE):
        yield f"spanwood {name}"
        for flag in re.findall(r"^ {2,6}((?:-\w, )?--[\w-]+|-\w\b)", usage(name), re.MULTILINE):
            if flag != "-h, --help":
                yield f"spanwood {name} {flag}"


def rust():
    """Read rustdoc's pages, which it writes only if all is documented and every link holds."""
    # With these packages and features, the dependencies are those that `.ci/run` has checked.
    packages = ["-p", "spanwood", "-p", "spanwood-cli", "--no-default-features", "--lib"]
    env = {**os.environ, "RUSTDOCFLAGS": "-D warnings"}
    subprocess.run(["cargo", "doc", "--no-deps", *packages], cwd=ROOT, env=env, check=True)
    pages = TARGET / "doc" / "spanwood"
    for link in re.findall(r'<li><a href="([^"#]+)"', (pages / "all.html").read_text()):
        item = "spanwood::" + re.sub(r"\w+\.(\w+)\.html", r"\1", link).replace("/", "::")
        yield item
        own = re.split(r'id="(?:[a-z]+-implementations|foreign-impls)"', (pages / link).read_text())
        for member in re.findall(r'id="(?:(?:ty)?method|variant|structfield)\.([\w.]+)"', own[0]):
            if not member.endswith(".fields"):
                yield f"{item}::{member.replace('.field.', '::')}"


SURFACES = [python, command, rust]


@pytest.mark.parametrize("surface", SURFACES)
def test_the_surface_is_as_listed(surface):
    assert sorted(set(surface())) == (LISTS / f"{surface.__name__}.txt").read_text().splitlines()


def test_no_python_name_is_public_by_accident():
    assert {name for name in dir(spanwood) if name[0] != "_"} <= {*spanwood.__all__, "dask"}


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN", "KMeans"])
def test_an_estimator_on_dask_has_every_parameter(name):
    here, there = (getattr(module, name)().get_params() for module in (spanwood, spanwood.dask))
    assert here.items() <= there.items()


def test_every_python_object_is_documented():
    assert [name for name, value in python_objects() if not inspect.getdoc(value)] == []


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    flags = {line.split()[-1] for line in command()}
    assert {flag for flag in flags if not re.search(rf"[` ]{flag}(?![\w-])", manual)} == set()


if __name__ == "__main__":
    for surface in SURFACES:
        (LISTS / f"{surface.__name__}.txt").write_text("\n".join(sorted(set(surface()))) + "\n")
