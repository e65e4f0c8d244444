"""Write LICENSE-THIRD-PARTY: the notices that a binary of Spanwood must carry.

It covers every crate that is compiled into the wheel or the command, on any platform, and what
those crates hold in turn, such as the DejaVu font and Zstandard.
"""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
NOTICE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "\n" + "=" * 100 + "\n"
PREFACE = """\
Spanwood's binaries hold Rust's standard library (MIT OR Apache-2.0, by the Rust Project's
contributors) and the crates below, unchanged. Each one's source is published under its name and
version. Their notices follow the list. Where a crate comes with none, the standard text of its
licence applies, with the authors that are named here.
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, encoding="utf-8")


def crates() -> list[dict[str, Any]]:
    """Return the crates of others that the wheel links. It holds the command too."""
    options = ["--target=all", "--edges=normal,no-proc-macro", "--prefix=none"]
    tree = cargo("tree", "--package=spanwood-python", *options)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    known = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    return [one for one in known if one["source"] and (one["name"], f"v{one['version']}") in linked]


def notices(crate: dict[str, Any]) -> list[Path]:
    """Return the files, from any depth, that are named as a notice or lie in a folder that is."""
    folder = Path(crate["manifest_path"]).parent
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".rs"]
    return [path for path in files if any(map(NOTICE.match, path.relative_to(folder).parts))]


def main() -> None:
    lines = []
    holders = defaultdict(list)
    for crate in crates():
        name = f"{crate['name']} {crate['version']}"
        facts = [crate["license"], crate["repository"], *crate["authors"]]
        lines.append(f"{name}: {', '.join(filter(None, facts))}\n")
        for path in notices(crate):
            holders[path.read_text("utf-8").strip()].append(f"{name}, {path.name}\n")
    texts = [f"{''.join(names)}\n{text}\n" for text, names in holders.items()]
    whole = RULE.join([f"{PREFACE}\n{''.join(lines)}", *texts])
    (ROOT / "LICENSE-THIRD-PARTY").write_text(whole, "utf-8")


if __name__ == "__main__":
    main()
