"""The progress bar. It is drawn at every chance here, and each job ends only once it has been."""

import numpy as np
import pytest

import spanwood
from spanwood import _progress


class Drawn(Exception):
    pass


@pytest.fixture(autouse=True)
def _end_a_job_at_its_first_drawing(monkeypatch):
    update = _progress.Bar.update

    def update_and_end(*arguments):
        update(*arguments)
        raise Drawn

    monkeypatch.setattr(_progress, "_DELAY", 0)
    monkeypatch.setattr(_progress.Bar, "update", update_and_end)


@pytest.fixture
def many():
    return np.random.default_rng(0).random((100_000, 40), np.float32)


def test_a_bar_follows_a_job_while_bars_are_on(many, capsys):
    with spanwood.show_progress(), pytest.raises(Drawn):
        spanwood.HDBSCAN(device="cpu").fit(many)
    out, err = capsys.readouterr()
    _, bar, last = err.split("\r")
    assert (out, "%" in bar, last.startswith("ended"), last[-1]) == ("", True, True, "\n")
    assert _progress.new_bar() is None


def test_a_call_turns_bars_on_until_another_turns_them_off():
    spanwood.show_progress()
    is_on = _progress.new_bar() is not None
    spanwood.show_progress(False)
    assert (is_on, _progress.new_bar()) == (True, None)


def test_verbose_kmeans_shows_a_bar_and_its_result(many, capsys, monkeypatch):
    with pytest.raises(Drawn):
        spanwood.KMeans(5000, verbose=1, device="cpu").fit(many)
    assert "%" in capsys.readouterr().err
    monkeypatch.undo()
    spanwood.KMeans(2, init=[[0], [9]], verbose=1).fit([[0], [2], [10], [14]])
    assert "inertia 10.0" in capsys.readouterr().out
