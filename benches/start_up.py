"""Time a new process's first fit on a GPU, with no kernel cached and then with them.

    python benches/start_up.py halos:1000000 embeddings:100000

The time is from the call of `fit` to its end, so it includes starting the driver.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

import spanwood
from hdbscan_peers import SETTINGS
from measure import in_fresh_process, sized, timed
from workloads import POINT_SETS


def first_and_warm(path: Path, device: str) -> tuple[float, float]:
    [points] = np.load(path).values()
    model = spanwood.HDBSCAN(**SETTINGS, device=device)
    return timed(model.fit, points)[0], timed(model.fit, points)[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", type=sized(POINT_SETS), metavar="NAME:ROWS")
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    for name, rows in args.inputs:
        points = POINT_SETS[name](rows)
        with tempfile.TemporaryDirectory() as cache:
            # The drivers keep what they have compiled, too.
            os.environ.update(XDG_CACHE_HOME=cache, CUDA_CACHE_PATH=cache)
            (ever, _), (new, warm) = (
                in_fresh_process(first_and_warm, [points], args.device) for _ in range(2)
            )
        print(f"{name} {rows:,}: first ever {ever:.2f} s, new process {new:.2f}, warm {warm:.3f}")


if __name__ == "__main__":
    main()
