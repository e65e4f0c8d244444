"""Topics, for libraries that ask probabilities only of the hdbscan package's class."""

from __future__ import annotations

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .. import _arguments as check
from .. import _topics
from .hdbscan import HDBSCAN


class Topics(HDBSCAN):
    """:class:`spanwood.Topics` in the place of `hdbscan.HDBSCAN`, as BERTopic's `hdbscan_model`.

    It has that class's parameters. The functions of :mod:`spanwood.compat.hdbscan` that predict
    take it, and it has no trees.

    Attributes
    ----------
    model_ : spanwood.Topics
        The fitted model, with its layers.
    """

    __init__ = _topics.Topics.__init__
    get_params = BaseEstimator.get_params

    def fit(self, X: ArrayLike, y: object = None) -> Topics:
        """Find the topics, and return this estimator. `y` is ignored."""
        self._adopt(
            _topics.Topics(**self.get_params()).fit(check.points(X, sparse=True)), predicts=True
        )
        return self
