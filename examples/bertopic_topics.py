"""BERTopic on Spanwood, with no UMAP: a fit, new documents, and the probability of every topic.

    pip install bertopic
    python examples/bertopic_topics.py

The documents are generated, and embedded by their words, so nothing is downloaded. With your own,
leave out `embedding_model` to get BERTopic's sentence transformer.
"""

from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import spanwood

SUBJECTS = [
    "card declined payment terminal contactless pin blocked limit",
    "transfer pending recipient account arrive international fee iban",
    "password login reset locked email code verify app",
    "mortgage interest rate fixed term deposit house monthly",
]
EVERYDAY = "please help today again why need still yesterday thanks problem"


def documents(count: int, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    subjects = rng.choice(SUBJECTS, count)
    words = ([*rng.choice(s.split(), 8), *rng.choice(EVERYDAY.split(), 4)] for s in subjects)
    return [" ".join(rng.permutation(document)) for document in words]


def topic_model() -> Any:
    # First, so that BERTopic takes Spanwood for the hdbscan package.
    spanwood.compat.install()
    from bertopic import BERTopic
    from bertopic.dimensionality import BaseDimensionalityReduction

    return BERTopic(
        embedding_model=make_pipeline(TfidfVectorizer(), TruncatedSVD(20, random_state=0)),
        umap_model=BaseDimensionalityReduction(),
        hdbscan_model=spanwood.compat.Topics(),
        calculate_probabilities=True,
    )


def main() -> None:
    model = topic_model()
    _, probabilities = model.fit_transform(documents(1000, seed=0))
    print(model.get_topic_info()[["Topic", "Count", "Name"]].to_string(index=False))
    print("probabilities of the fitted documents:", probabilities.shape)

    new = documents(3, seed=1)
    for document, topic, shares in zip(new, *model.transform(new), strict=True):
        print(f"topic {topic}, {shares.round(2)}: {document}")


if __name__ == "__main__":
    main()
