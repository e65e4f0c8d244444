"""The examples that need nothing more than the tests do."""

import runpy
from pathlib import Path


def test_spikes_are_sorted_into_their_units():
    example = runpy.run_path(Path(__file__).parents[1] / "examples" / "spikes_by_channel.py")
    assert example["sort"](13) == "channel 13: 4 units, agreement 1.00"
