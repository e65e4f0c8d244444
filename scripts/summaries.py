"""Write a table of real titles and their embeddings: `summaries.py FILE.parquet`.

The titles are the first lines of the docstrings of some installed libraries. It needs the group
`pictures` of pyproject.toml, and downloads all-MiniLM-L6-v2 from Hugging Face.
"""

import ast
import sys
from collections.abc import Iterator
from importlib.metadata import files
from pathlib import Path

import numpy as np
import pandas
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

LIBRARIES = ["matplotlib", "networkx", "pandas", "scikit-image", "scikit-learn", "scipy"]
MODEL = "Xenova/all-MiniLM-L6-v2"
FEWEST_WORDS = 5


def summaries(library: str) -> Iterator[str]:
    for file in files(library) or []:
        if file.suffix == ".py" and "tests" not in file.parts:
            for node in ast.walk(ast.parse(file.read_binary())):
                if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name[0] != "_":
                    words = (ast.get_docstring(node) or "").partition("\n\n")[0].split()
                    if len(words) >= FEWEST_WORDS:
                        yield " ".join(words)


def embeddings(texts: list[str]) -> Iterator[NDArray[np.float32]]:
    tokenizer = Tokenizer.from_pretrained(MODEL)
    tokenizer.padding = None
    options = SessionOptions()
    # One short text is too little work to share.
    options.intra_op_num_threads = 1
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
    for encoding in map(tokenizer.compile().encode, texts):
        ids = np.array([encoding.ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        yield model.run(None, inputs)[0][0].mean(axis=0)


def write(path: Path) -> None:
    rows = [(title, library) for library in LIBRARIES for title in summaries(library)]
    table = pandas.DataFrame(rows, columns=["title", "library"]).drop_duplicates("title")
    table.assign(embedding=list(embeddings(list(table.title)))).to_parquet(path, index=False)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
