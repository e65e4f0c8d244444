"""Time stitching on a generated grid of TIFF files, and check the positions against the truth.

    python benches/stitch.py --grid 10x10 --tile 1024x1024 --peer
    python benches/stitch.py --grid 42x59 --tile 1392x1040 --blank 0.2

The tiles have noise, vignetting and a stage that jitters by fractions of a pixel. `--peer` also
times ASHLAR, which needs Java. Exits with 1 if the measured tiles are further than 0.25 pixels out
on average.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import fft

import spanwood

Positions = NDArray[np.float64]

# The sample repeats with this period, which is beyond any tile and its neighbour's overlap.
PERIOD = 3072
# The stage stops at multiples of one over this many pixels.
PHASES = 3
BRIGHTNESS, CONTRAST = 6000.0, 1000.0
MOST_MEAN_ERROR = 0.25
NAMES = "tile_{row:03}_{col:03}.tif"


def sample(rng: np.random.Generator) -> list[list[NDArray[np.float32]]]:
    """Return a texture with detail at every scale, seen from each fraction of a pixel."""
    down, across = fft.fftfreq(PERIOD)[:, None], fft.rfftfreq(PERIOD)[None, :]
    frequency = np.hypot(down, across)
    optics = np.exp(-((frequency / 0.2) ** 2)) / (frequency + 0.01)
    spectrum = fft.rfft2(rng.standard_normal((PERIOD, PERIOD), np.float32)) * optics
    spectrum = (spectrum * CONTRAST / fft.irfft2(spectrum).std()).astype(np.complex64)

    def seen_from(x: int, y: int) -> NDArray[np.float32]:
        turns = [
            np.exp(2j * np.pi * f / PHASES).astype(np.complex64) for f in (across * x, down * y)
        ]
        return np.asarray(fft.irfft2(spectrum * turns[0] * turns[1], workers=-1) + BRIGHTNESS)

    return [[seen_from(x, y) for x in range(PHASES)] for y in range(PHASES)]


def generate(
    folder: Path, args: argparse.Namespace
) -> tuple[list[Path], Positions, NDArray[np.bool_]]:
    """Write the tiles row by row, and return their paths, true positions and which are blank."""
    rng = np.random.default_rng(args.seed)
    (rows, columns), (width, height) = args.grid, args.tile
    row, column = np.divmod(np.arange(rows * columns), columns)
    steps = np.column_stack([column * width, row * height]) * (1 - args.overlap / 100)
    # The camera is not quite square to the stage.
    corners = steps @ [[1, 0.003], [-0.003, 1]] + rng.normal(0, args.jitter, steps.shape)
    stops = np.round(corners * PHASES).astype(int)
    blank = rng.permutation(len(stops)) < args.blank * len(stops)
    views = sample(rng)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    vignette = (1 - 0.2 * (x**2 + y**2)).astype(np.float32)

    def write(tile: int) -> Path:
        (left, top), (phase_x, phase_y) = np.divmod(stops[tile], PHASES)
        lines = views[phase_y][phase_x].take(top + np.arange(height), 0, mode="wrap")
        scene = BRIGHTNESS if blank[tile] else lines[:, (left + np.arange(width)) % PERIOD]
        noise = np.random.default_rng([args.seed, tile]).standard_normal(vignette.shape, np.float32)
        pixels = (scene * vignette + args.noise * CONTRAST * noise).clip(0, 65535)
        path = folder / NAMES.format(row=row[tile], col=column[tile])
        tifffile.imwrite(path, pixels.astype(np.uint16), compression=args.compression)
        return path

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        return list(pool.map(write, range(len(stops)))), stops / PHASES, blank


def errors(found: Positions, truth: Positions, chosen: NDArray[np.bool_]) -> Positions:
    """Return each tile's distance from the truth, once the chosen tiles are centred on it."""
    difference = found - truth
    return np.asarray(np.hypot(*(difference - np.median(difference[chosen], 0)).T))


def time_ashlar(folder: Path, args: argparse.Namespace) -> tuple[float, float, Positions]:
    """Return the seconds, those of a core, and the positions. ASHLAR must be told the overlap."""
    from ashlar.filepattern import FilePatternReader
    from ashlar.reg import EdgeAligner

    start, start_cpu = time.perf_counter(), time.process_time()
    reader = FilePatternReader(folder, NAMES, args.overlap / 100)
    # Its default of 15 pixels would refuse some true shifts, and its manual smooths noisy tiles.
    shift = max(15, 8 * args.jitter)
    aligner = EdgeAligner(reader, max_shift=shift, filter_sigma=1, do_make_thumbnail=False)
    aligner.run()
    return time.perf_counter() - start, time.process_time() - start_cpu, aligner.positions[:, ::-1]


def run(folder: Path, args: argparse.Namespace) -> bool:
    start = time.perf_counter()
    paths, truth, blank = generate(folder, args)
    print(
        f"generated {len(paths)} tiles, {blank.sum()} blank, in {time.perf_counter() - start:.1f} s"
    )

    runs = []
    for _ in range(args.repeat):
        start, start_cpu = time.perf_counter(), time.process_time()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = spanwood.stitch(paths, args.grid, n_jobs=args.threads)
        runs.append((time.perf_counter() - start, time.process_time() - start_cpu))
    seconds, cpu_seconds = map(median, zip(*runs, strict=True))
    measured = result.status == "measured"
    error = errors(result.positions, truth, ~blank)
    print(
        f"spanwood  {seconds:.2f} s (runs: {', '.join(f'{run:.2f}' for run, _ in runs)}),"
        f" {1000 * cpu_seconds / len(paths):.1f} ms of a core a tile\n"
        f"          textured tiles: {(measured & ~blank).sum()} of {(~blank).sum()} measured, error"
        f" {error[~blank].mean():.3f} px on average and {error[~blank].max():.3f} at most"
    )
    if blank.any():
        print(
            f"          blank tiles: {(measured & blank).sum()} taken as measured, error"
            f" {error[blank].mean():.1f} px on average and {error[blank].max():.1f} at most"
        )
    if args.peer:
        peer_seconds, peer_cpu_seconds, positions = time_ashlar(folder, args)
        print(
            f"ASHLAR    {peer_seconds:.2f} s,"
            f" {1000 * peer_cpu_seconds / len(paths):.1f} ms of a core a tile; error"
            f" {errors(positions, truth, ~blank)[~blank].mean():.3f} px on average"
        )
    return bool(error[~blank].mean() <= MOST_MEAN_ERROR)


def pair(text: str) -> tuple[int, int]:
    first, second = text.split("x")
    return int(first), int(second)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--grid", type=pair, default=(10, 10), metavar="ROWSxCOLUMNS")
    parser.add_argument("--tile", type=pair, default=(1024, 1024), metavar="WIDTHxHEIGHT")
    parser.add_argument("--overlap", type=float, default=10, help="percent; Spanwood is not told")
    parser.add_argument("--jitter", type=float, default=3, help="the stage's error, in pixels")
    parser.add_argument("--noise", type=float, default=0.3, help="as a share of the contrast")
    parser.add_argument("--blank", type=float, default=0, help="the share of tiles with no sample")
    parser.add_argument("--compression", help="as tifffile names it, such as zlib")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--peer", action="store_true", help="also time ASHLAR")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the tiles here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        return 0 if run(folder, args) else 1


if __name__ == "__main__":
    sys.exit(main())
