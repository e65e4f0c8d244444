"""Generated microscope tiles with known positions."""

import numpy as np
from scipy import ndimage

BRIGHTNESS = 6000


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).standard_normal(shape)
    fine, coarse = (ndimage.gaussian_filter(noise, sigma) for sigma in (1.2, 5))
    return 700 * (fine / fine.std() + coarse / coarse.std())


def scan(grid, size=(200, 160), overlap=0.15, *, blank=(), noise=200, seed=0, sample=texture):
    """Return a stack, row by row, and the true positions, which are not whole pixels."""
    rng = np.random.default_rng(seed)
    (rows, columns), (width, height) = grid, size
    row, column = np.divmod(np.arange(rows * columns), columns)
    truth = np.column_stack([column * width, row * height]) * (1 - overlap)
    truth += rng.uniform(0, 6, truth.shape)
    scene = sample((int(truth[:, 1].max()) + height + 8, int(truth[:, 0].max()) + width + 8), seed)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    vignette = 1 - 0.2 * (x**2 + y**2)
    tiles = []
    for tile, (left, top) in enumerate(truth):
        part = scene[int(top) : int(top) + height + 8, int(left) : int(left) + width + 8]
        view = ndimage.shift(part, (-(top % 1), -(left % 1)), mode="mirror")[:height, :width]
        light = (BRIGHTNESS + (tile not in blank) * view) * vignette
        tiles.append(light + rng.normal(0, noise, light.shape))
    return np.clip(tiles, 0, 65535).astype(np.uint16), truth - truth.min(0)


def errors(positions, truth, among=slice(None)):
    """Return each tile's distance from the truth, once those `among` are centred on it."""
    difference = positions - truth
    return np.hypot(*(difference - np.median(difference[among], 0)).T)
