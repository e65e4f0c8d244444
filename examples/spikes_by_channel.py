"""Sort generated spikes into units, channel by channel, as a spike sorter does.

python examples/spikes_by_channel.py
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import spanwood

CHANNELS, SPIKES, SAMPLES = 16, 4000, 40


def record(channel: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return a channel's waveforms, and the unit that fired each."""
    rng, time = np.random.default_rng(channel), np.linspace(-2, 4, SAMPLES)
    widths = np.linspace(0.3, 0.9, rng.integers(2, 5))[:, None]
    shapes = 0.4 * np.exp(-((time - 3 * widths) ** 2)) - np.exp(-((time / widths) ** 2))
    units = rng.integers(len(shapes), size=SPIKES)
    waveforms = shapes[units] * rng.normal(1, 0.03, (SPIKES, 1))
    return (waveforms + rng.normal(0, 0.05, waveforms.shape)).astype(np.float32), units


def sort(channel: int) -> str:
    """Find the units in the first half of a channel's spikes, and assign the second half."""
    waveforms, units = record(channel)
    early, late = np.split(PCA(3, random_state=0).fit_transform(waveforms), 2)
    model = spanwood.HDBSCAN(min_cluster_size=50, min_samples=10, n_jobs=1).fit(early)
    labels = np.r_[model.assign_noise()[0], model.assign_noise(late)[0]]
    agreement = adjusted_rand_score(units, labels)
    return f"channel {channel:2}: {labels.max() + 1} units, agreement {agreement:.2f}"


if __name__ == "__main__":
    # A fit releases the GIL, so plain threads keep every core busy with a channel of its own.
    with ThreadPoolExecutor() as pool:
        print(*pool.map(sort, range(CHANNELS)), sep="\n")
