"""A pickle from any release gives the answers that it gave there."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pickles import MODELS, answers, stored_rows

PICKLES = sorted(MODELS.glob("pickles-*/*.pickle"))


def test_every_kind_of_estimator_has_a_pickle():
    kinds = {type(pickle.loads(path.read_bytes())) for path in PICKLES}
    assert len(kinds) == 5


@pytest.mark.parametrize("rounds", [0, 1], ids=["as it is", "pickled again"])
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_pickle_opens_whole(path, rounds):
    model = pickle.loads(path.read_bytes())
    for _ in range(rounds):
        model = pickle.loads(pickle.dumps(model))
    with np.load(path.with_suffix(".npz")) as stored:
        found = answers(model, stored_rows(stored))
        assert found.keys() == stored.keys() - {"new", "columns", "is_sparse"}
        for name, value in found.items():
            if value.dtype.kind == "f":
                # Sines, and the distances that SciPy measures, round by the platform.
                assert_allclose(value, stored[name], rtol=1e-9, strict=True, err_msg=name)
            else:
                assert value.tolist() == stored[name].tolist(), name


def test_a_pickle_of_rows_that_had_changed_keeps_its_labels_and_predicts_nothing(tmp_path):
    model = pickle.loads((MODELS / "changed-rows-0.1.0.pickle").read_bytes())
    for opened in (model, pickle.loads(pickle.dumps(model))):
        assert opened.labels_.tolist() == [0, 0, 0, 1, 1, 1]
        with pytest.raises(ValueError, match="changed"):
            opened.predict([[1]])
        with pytest.raises(ValueError, match="changed"):
            opened.save(tmp_path / "model")
