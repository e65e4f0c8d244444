"""The manual's examples, run in a folder of the files that they read, and its links.

| Block | Check |
|---|---|
| `pycon`, `console` | It is run, and prints what it shows. |
| `python`, and `sh` if it calls `spanwood` | It is run. |
| `rust` | It is a doctest of the crate. |

The command is the wheel's.
"""

import doctest
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from command import WHEEL

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# For what the examples need and a test does not have: a release build, machines and a GPU.
STAND_INS = {
    "cargo run --release -p spanwood-cli --no-default-features --": "spanwood",
    '"tcp://head:8786"': "processes=False, dashboard_address=None",
    'device="cuda"': 'device="cpu"',
}


def examples(page):
    for language, code in BLOCK.findall(page.read_text()):
        for needed, stand_in in STAND_INS.items():
            code = code.replace(needed, stand_in)
        is_command = language == "sh" and re.search(r"(^|&& )spanwood ", code, re.MULTILINE)
        if is_command or language in ("console", "pycon", "python"):
            yield language, code


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    runpy.run_path(ROOT / "examples" / "make_inputs.py")["write"](folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


def shell(code):
    command = f'spanwood() {{ {shlex.join(WHEEL)} "$@"; }}'
    script = ["bash", "-eo", "pipefail", "-c", f"{command}\nexec 2>&1\n{code}"]
    done = subprocess.run(script, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, code + done.stdout
    return done.stdout


def words(output):
    """Times vary, and a table that is aligned on a terminal is CSV in a pipe."""
    return re.findall(r"[^\s,]+", re.sub(r"^time .*", "time", output, flags=re.MULTILINE))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda p: p.stem
)
def test_examples(page, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "inputs"))
    names = {}
    for language, code in examples(page):
        if language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(session, clear_globs=False).failed == 0
            names = session.globs
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            shell(code)
        else:
            for step in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, shown = step.split("\n", 1)
                printed = shell(command)
                assert words(printed) == words(shown), printed


def test_the_commands_in_the_readmes_table(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "inputs"))
    commands = re.findall(r"\| `(spanwood [^`]+)` \|$", PAGES[0].read_text(), re.MULTILINE)
    assert len(commands) == 8
    for command in commands:
        assert "looks like an id" not in shell(command)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_paths_lead_somewhere():
    reached = set()
    for page in PAGES:
        links = re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', BLOCK.sub("", page.read_text()))
        for link in links:
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page.name, link)
            assert not anchor or anchor in anchors(target), (page.name, link)
            reached.add(target)
        for name in re.findall(r"`((?:crates|python|scripts|tests)/[\w./-]+)`", page.read_text()):
            assert (ROOT / name).exists(), (page.name, name)
    assert {*PAGES[1:], *ROOT.glob("docs/pictures/*")} <= reached
