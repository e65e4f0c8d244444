"""Time spanning forests and successor components beside SciPy, and check their answers against its.

    python benches/graphs.py --device cpu lattice:16777216 social:1000000 successors:10000000

On CUDA the input and the result are PyTorch tensors on the GPU. SciPy is given a CSR matrix,
whose making is not timed. Exits with 1 if an answer differs or the memory bound is passed.
"""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

import spanwood
from measure import in_fresh_process, peak_bytes, positive, sized, timed, verdict
from workloads import lattice, social, successors

Lists = tuple[NDArray[Any], ...]
GRAPHS: dict[str, Callable[[int], Lists]] = {
    "lattice": lattice,
    "social": social,
    "successors": lambda nodes: (successors(nodes),),
}


def solve(lists: Any, device: str) -> Any:
    job: Any = spanwood.label_successors if len(lists) == 1 else spanwood.spanning_forest
    return job(*lists, device=device)


def on_host(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def scipy_forest(lists: Lists, ours: Any) -> tuple[float, bool]:
    # SciPy sums repeated entries, so it gets only the lightest of each.
    source, target, weight = lists
    nodes, order = len(ours.labels), np.argsort(weight)
    kept = order[np.unique((source * np.int64(nodes) + target)[order], return_index=True)[1]]
    matrix = sparse.csr_array((weight[kept], (source[kept], target[kept])), (nodes, nodes), float)
    seconds, tree = timed(csgraph.minimum_spanning_tree, matrix)
    # All minimum forests have the same sorted weights. SciPy leaves out those that are zero.
    weights = np.sort(weight[on_host(ours.edges)])
    same = np.array_equal(weights[weights != 0], np.sort(tree.data))
    return seconds, same and ours.weight == math.fsum(tree.data)


def scipy_components(lists: Lists, ours: Any) -> tuple[float, bool]:
    [successor] = lists
    nodes, starts = len(successor), np.arange(len(successor) + 1, dtype=np.int32)
    matrix = sparse.csr_array((np.ones(nodes), successor, starts), (nodes, nodes))
    seconds, (_, labels) = timed(
        lambda m: csgraph.connected_components(m, connection="weak"), matrix
    )
    strong = csgraph.connected_components(matrix, connection="strong")[1]
    same = np.array_equal(on_host(ours.on_cycle), strong == strong[successor])
    return seconds, same and np.array_equal(on_host(ours.labels), labels)


def measure_speed(lists: Lists, args: argparse.Namespace) -> bool:
    given: Any = lists
    if args.device.startswith("cuda"):
        import torch

        given = [torch.tensor(values, device=args.device) for values in lists]
    times = [timed(solve, given, args.device)[0] for _ in range(args.repeat)]
    last, ours = timed(solve, given, args.device)
    seconds = median([*times[1:], last])
    print(f"  {'spanwood on ' + ours.device:22}{1e3 * seconds:10.2f} ms   first {times[0]:.3f} s")
    theirs, same = (scipy_components if len(lists) == 1 else scipy_forest)(lists, ours)
    ratio = f"{theirs / seconds:.1f} x our time"
    print(f"  {'scipy':22}{1e3 * theirs:10.2f} ms   {ratio}, same answer: {verdict(same)}")
    return same


def peak_above_input(path: Path) -> tuple[int, int]:
    lists = list(np.load(path).values())
    peak, result = peak_bytes(lambda: solve(lists, "cpu"))
    return peak, len(result.labels)


def measure_memory(lists: Lists) -> bool:
    """The bound is 32 bytes an edge and 32 a node."""
    peak, nodes = in_fresh_process(peak_above_input, lists)
    bound = 32 * (len(lists[0]) + nodes)
    print(f"  peak {peak / 1e6:.0f} MB of {bound / 1e6:.0f} MB allowed: {verdict(peak <= bound)}")
    return peak <= bound


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=sized(GRAPHS), metavar="NAME:NODES", help=", ".join(GRAPHS))
    add("--device", default="auto", help="where Spanwood runs (default: %(default)s)")
    add("--repeat", type=positive, default=5, help="warm runs to time (default: %(default)s)")
    add("--memory", action="store_true", help="measure the CPU's memory, not speed (Linux)")
    args = parser.parse_args()
    passed = True
    for name, nodes in args.inputs:
        lists = GRAPHS[name](nodes)
        print(f"{name}, {nodes:,} nodes, {len(lists[0]):,} edges", flush=True)
        passed &= measure_memory(lists) if args.memory else measure_speed(lists, args)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
