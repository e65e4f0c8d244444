"""Draw the manual's pictures in docs/pictures with the installed Spanwood, and shrink them.

It needs `pip install --group pictures`, and downloads a model of embeddings.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import summaries
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = {
    "clusters.png": "hdbscan shapes.csv --min-cluster-size 15 -o labels.csv --plot",
    "tree.png": "hdbscan shapes.csv --min-cluster-size 15 -o labels.csv --plot-tree",
    "superpixels.png": "superpixels photo.jpg -n 300 --overlay",
    "seams.png": "stitch scan --grid 6x6 --positions positions.csv --report",
    "map.png": "topics titles.parquet -k 24 --keep title -o topics.csv --plot",
}
LARGEST = (780, 480)
# Their text must stay legible.
UNSHRUNK = {"map.png"}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, ROOT / "examples" / "make_inputs.py", folder], check=True)
        summaries.write(Path(folder, "titles.parquet"))
        for name, command in COMMANDS.items():
            words = [sys.executable, "-m", "spanwood", *command.split(), name]
            subprocess.run(words, cwd=folder, check=True)
            with Image.open(Path(folder, name)) as drawn:
                picture = drawn.convert("RGB")
            if name not in UNSHRUNK:
                picture.thumbnail(LARGEST, Image.Resampling.LANCZOS)
            picture = picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2)
            picture.save(ROOT / "docs" / "pictures" / name, optimize=True)


if __name__ == "__main__":
    main()
