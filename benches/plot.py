"""Draw time against rows from what `hdbscan.py --json` wrote, with a panel for each kind of input.

python benches/plot.py rows.png results.json
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

COLOURS = {"Spanwood": "C0", "Spanwood's CPU": "C9", "quitefastmst": "C1", "cuhc": "C2"}


def main(picture: str, *results: str) -> None:
    panels: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for report in (report for path in results for report in json.loads(Path(path).read_text())):
        times = {"Spanwood": report["seconds"], "Spanwood's CPU": report.get("cpu_seconds")}
        times |= {name: peer.get("seconds") for name, peer in report["peers"].items()}
        for name, seconds in times.items():
            if seconds:
                panel = panels[f"{report['input']}, {report['columns']} columns"]
                panel[name][report["rows"]] = seconds
    figure = Figure((3.4 * len(panels), 3.2), layout="constrained")
    [row] = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        for name, line in lines.items():
            rows = sorted(line)
            axes.loglog(rows, [line[at] for at in rows], "o-", color=COLOURS.get(name), label=name)
        axes.set(title=title, xlabel="rows")
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    row[0].set_ylabel("seconds")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
