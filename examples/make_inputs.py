"""Write the files that the manual's examples read into a new folder: `make_inputs.py FOLDER`.

It needs pandas, PyArrow, tifffile and Matplotlib, whose photograph of Grace Hopper (US Navy,
public domain) it copies. Everything else is generated.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas
import tifffile
from matplotlib.cbook import get_sample_data
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Random = np.random.Generator

SUBJECTS = [
    "card declined payment terminal contactless pin blocked limit",
    "transfer pending recipient account arrive international fee iban",
    "password login reset locked email code verify app",
    "mortgage interest rate fixed term deposit house monthly",
]
EVERYDAY = "please help today again why need still yesterday thanks problem"

ROADS = """\
from,to,distance
Ash,Birch,12
Ash,Cedar,7
Birch,Cedar,9
Birch,Elm,4
Cedar,Elm,15
Oak,Pine,3
"""


def customers(rng: Random, ids: range) -> str:
    """Return a table of three kinds of customer. Some have no age."""
    kinds = np.array([(24, 30, 12), (45, 210, 3), (68, 60, 6)])
    lines = ["customer_id,name,age,spend,visits"]
    for number in ids:
        age, spend, visits = kinds[number % 3] * rng.normal(1, 0.06, 3)
        years = "" if number % 50 == 0 else f"{age:.0f}"
        lines.append(f"{number},Customer {number},{years},{spend:.2f},{visits:.1f}")
    return "\n".join(lines) + "\n"


def tickets(rng: Random, count: int) -> pandas.DataFrame:
    """Return texts on four subjects. Each one's embedding is the sum of its words' vectors."""
    words = {word: rng.normal(size=96) for word in " ".join([*SUBJECTS, EVERYDAY]).split()}
    texts = [
        " ".join([*rng.choice(subject.split(), 6), *rng.choice(EVERYDAY.split(), 2)])
        for subject in rng.choice(SUBJECTS, count)
    ]
    vectors = [sum(words[word] for word in text.split()) for text in texts]
    return pandas.DataFrame({"text": texts, "embedding": vectors})


def quakes(rng: Random) -> pandas.DataFrame:
    """Return epicentres near Japan, Fiji and Chile, in degrees."""
    places = np.repeat([(142, 38), (179, -18), (-72, -33)], 100, 0) + rng.normal(0, 0.7, (300, 2))
    longitude, latitude = (places[:, 0] + 180) % 360 - 180, places[:, 1]
    depth = rng.exponential(60, 300)
    return pandas.DataFrame({"longitude": longitude, "latitude": latitude, "depth": depth})


def subscribers(rng: Random) -> pandas.DataFrame:
    """Return a table of numbers and categories."""
    plan, paper = rng.choice(["basic", "plus", "family"], 300), rng.choice(["Yes", "No"], 300)
    return pandas.DataFrame({"months": rng.integers(1, 72, 300), "plan": plan, "paper": paper})


def scan(rng: Random, side: int) -> list[NDArray[np.uint16]]:
    """Return a square grid of tiles of a round sample, row by row, from a stage that jitters."""
    width, height, margin = 200, 150, 8
    shape = (side * 128 + 40, side * 170 + 50)
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    cells = ndimage.gaussian_filter(rng.normal(0, 9000, shape), 2) * (x**2 + y**2 < 0.7)
    tiles = []
    for row, column in np.ndindex(side, side):
        top, left = rng.integers(0, margin, 2) + np.array([row * 128, column * 170])
        view = cells[top : top + height, left : left + width]
        tiles.append((8000 + rng.normal(view, 250)).astype(np.uint16))
    return tiles


def acquisition(rng: Random, folder: Path) -> None:
    """Write two wells of stacks as OME-TIFF, with the labels that Micro-Manager gives sites."""
    pixel = 0.65
    for number, well in enumerate(("B02", "B03")):
        for site, tile in enumerate(scan(rng, 2)):
            x, y = 9000 * number + 170 * pixel * (site % 2), 128 * pixel * (site // 2)
            metadata = {
                "axes": "CZYX",
                "Name": f"{well}-Site_{site}",
                "PhysicalSizeX": pixel,
                "PhysicalSizeY": pixel,
                "Channel": {"Name": ["DAPI", "GFP"]},
                "Plane": {"PositionX": [x] * 6, "PositionY": [y] * 6},
            }
            stack = np.array([[tile // (dim * blur) for blur in (2, 1, 3)] for dim in (1, 2)])
            path = folder / f"{well}-Site_{site}.ome.tif"
            tifffile.imwrite(path, stack, photometric="minisblack", metadata=metadata)


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name in ("frames", "scan", "plate", "acquisition"):
        (folder / name).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("shapes.csv"), folder)
    (folder / "customers.csv").write_text(customers(rng, range(1, 601)))
    (folder / "newcomers.csv").write_text(customers(rng, range(601, 604)))
    (folder / "roads.csv").write_text(ROADS)
    stars = rng.normal(size=(2000, 3)) + 20 * rng.integers(0, 2, (2000, 3))
    pandas.DataFrame(stars, columns=["x", "y", "z"]).to_parquet(folder / "stars.parquet")

    shutil.copy(str(get_sample_data("grace_hopper.jpg", asfileobj=False)), folder / "photo.jpg")
    with Image.open(folder / "photo.jpg") as photo:
        for frame in range(2):
            photo.crop((20 * frame, 0, 20 * frame + 400, 300)).save(folder / f"frames/{frame}.png")

    for number, tile in enumerate(scan(rng, 6), 1):
        Image.fromarray(tile).save(folder / f"scan/t{number}.tif")
    for well in ("A1", "A2"):
        for site, tile in enumerate(scan(rng, 2), 1):
            Image.fromarray(tile).save(folder / f"plate/{well}_s{site}_w1.tif")
            Image.fromarray(tile // 2).save(folder / f"plate/{well}_s{site}_w2.tif")
    acquisition(rng, folder / "acquisition")
    tickets(rng, 800).to_parquet(folder / "tickets.parquet")
    quakes(np.random.default_rng(0)).to_csv(folder / "quakes.csv", index=False)
    subscribers(np.random.default_rng(0)).to_csv(folder / "subscribers.csv", index=False)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
