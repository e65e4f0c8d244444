"""Hierarchical superpixels."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as check
from . import _native
from ._arrays import on_gpu, shareable
from ._tiles import MOST_CHANNELS, Pixels, samples
from ._warnings import warn

AnyPixels: TypeAlias = Pixels | NDArray[np.int64 | np.uint64 | np.float64]
ChannelAxis: TypeAlias = int | Literal["auto"] | None

# Pillow's pictures of these kinds do not give their colours as an array, or give opacity too.
_CODED_MODES = ("P", "PA", "LA", "RGBA", "CMYK", "YCbCr", "HSV")


def superpixels(
    image: ArrayLike,
    n_segments: int,
    *,
    compactness: float = 4.0,
    linkage: str = "ward",
    connectivity: int = 4,
    sigma: float = 0.0,
    lab: bool = True,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    start_label: int = 0,
    n_jobs: int | None = None,
    device: str = "auto",
) -> NDArray[np.int32]:
    """Cut an image into exactly `n_segments` connected regions of like colour.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Integers or floats. Their range is stretched, so their type and units do not matter.
    n_segments : int
        The number of regions, from 1 to the number of pixels. A mask with more separate parts
        gives a region for each.
    compactness : float, default=4.0
        How much regular shapes count against fitting the boundaries. With 0 only colour counts,
        and with 30 the regions are compact, though their sizes still differ.
    linkage : {"ward", "centroid", "minimum", "maximum"}, default="ward"
        How the colours of two regions are compared.
    connectivity : {4, 8}, default=4
        The number of a pixel's neighbours.
    sigma : float, default=0.0
        The standard deviation, in pixels, of a Gaussian that smooths the colours first.
    lab : bool, default=True
        Whether one or three channels are sRGB, to be compared in CIELAB. Any other number of
        channels is compared as it is.
    mask : array of shape (height, width), default=None
        Nonzero for the pixels to cut. The others may hold anything, NaN included.
    channel_axis : int, None or "auto", default="auto"
        The axis of the channels. "auto" means the last of three. None means that there are no
        channels, as in scikit-image, so three axes are then a volume, which is refused.
    start_label : {0, 1}, default=0
        The label of the first region. scikit-image's functions take 0 for the background, so
        they need 1.
    n_jobs : int, default=None
        The number of CPU threads. As for :class:`HDBSCAN`.
    device : str, default="auto"
        "cpu", "gpu", "cuda[:N]" or "wgpu[:N]", which all give the same labels. "auto" turns to a
        GPU once this process has had enough pixels to repay starting one.

    Returns
    -------
    labels : int32 array of shape (height, width)
        Regions are numbered from `start_label` in the order of their first pixels. Outside the
        mask it is one less.

    Examples
    --------
    >>> from spanwood import superpixels
    >>> superpixels([[0, 0, 200, 200], [0, 0, 250, 250]], 2).tolist()
    [[0, 0, 1, 1], [0, 0, 1, 1]]
    """
    options = _options(compactness, linkage, connectivity, sigma, lab, n_jobs, device)
    pixels, held = _arrays(image, mask, channel_axis)
    count = check.count("n_segments", n_segments)
    start = _start(start_label)
    labels, messages = _native.superpixels(pixels, held, options, count)
    warn(messages)
    if start:
        labels += start
    return labels.reshape(pixels.shape[:2])


class SuperpixelTree:
    """An image's superpixels at every count, from one build.

    Each region of a cut is a union of regions of any finer cut. The parameters are those of
    :func:`superpixels`, and so are the labels.

    Attributes
    ----------
    shape : tuple of int
        The height and the width.
    min_segments, max_segments : int
        The counts that a cut can have: from the mask's separate parts, or 1, to the pixels.
    device : str
        The device that built the tree.

    Examples
    --------
    >>> from spanwood import SuperpixelTree
    >>> tree = SuperpixelTree([[0, 0, 200, 200], [0, 0, 250, 250]])
    >>> tree.cut(3).tolist()
    [[0, 0, 1, 1], [0, 0, 2, 2]]
    """

    def __init__(
        self,
        image: ArrayLike,
        *,
        compactness: float = 4.0,
        linkage: str = "ward",
        connectivity: int = 4,
        sigma: float = 0.0,
        lab: bool = True,
        mask: ArrayLike | None = None,
        channel_axis: ChannelAxis = "auto",
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        options = _options(compactness, linkage, connectivity, sigma, lab, n_jobs, device)
        pixels, held = _arrays(image, mask, channel_axis)
        self._tree = _native.PixelTree(pixels, held, options)
        self.shape: tuple[int, int] = pixels.shape[:2]
        self.min_segments, self.max_segments, self.device, messages = self._tree.describe()
        warn(messages)

    def cut(self, n_segments: int, *, start_label: int = 0) -> NDArray[np.int32]:
        """Return the labels of exactly that many regions, or of `min_segments` if that is more."""
        count, start = check.count("n_segments", n_segments), _start(start_label)
        labels = self._tree.cut(count).reshape(self.shape)
        if start:
            labels += start
        return labels


def _start(start_label: object) -> int:
    if start_label not in (0, 1):
        raise ValueError(f"start_label is {start_label!r}, but it must be 0 or 1")
    return int(start_label == 1)


def _options(
    compactness: float,
    linkage: str,
    connectivity: int,
    sigma: float,
    lab: bool,
    n_jobs: int | None,
    device: str,
) -> dict[str, Any]:
    return {
        "compactness": check.number("compactness", compactness),
        "linkage": check.text("linkage", linkage),
        "connectivity": check.count("connectivity", connectivity),
        "sigma": check.number("sigma", sigma),
        "lab": check.flag("lab", lab),
        "threads": check.threads(n_jobs),
        "device": check.device("device", device),
    }


def _host_array(name: str, values: Any) -> NDArray[Any]:
    if on_gpu(values):
        raise ValueError(f"{name} is on a GPU, but it must be on the host; copy it there")
    array = np.asarray(shareable(values))
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {array.dtype}, but it must be an array of real numbers")
    return array


def _arrays(
    image: Any, mask: Any, channel_axis: ChannelAxis
) -> tuple[AnyPixels, NDArray[np.bool_] | None]:
    """Return the image with its channels last, and which of its pixels take part."""
    if getattr(image, "mode", None) in _CODED_MODES:
        colours = np.asarray(image.convert("RGBA"))
        image = np.ma.masked_array(colours[..., :3], np.repeat(colours[..., 3:] == 0, 3, axis=2))
    array = _host_array("image", image)
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(
            f"image has the shape {array.shape}, but it must be (height, width) or"
            " (height, width, channels), with at least one pixel"
        )
    if channel_axis is None and array.ndim == 3:
        raise ValueError(
            f"image has the shape {array.shape} and channel_axis is None, so it is a volume, but"
            " only 2-D images can be cut; cut each plane, or pass the axis of its channels"
        )
    axis = channel_axis if isinstance(channel_axis, int | np.integer) else -1
    if channel_axis in (None, "auto"):
        if array.ndim == 3 and array.shape[0] <= MOST_CHANNELS < array.shape[2]:
            raise ValueError(
                f"image has the shape {array.shape}, so its channels may come first or last;"
                " pass channel_axis=0 or channel_axis=-1"
            )
    elif array.ndim != 3 or channel_axis not in range(-3, 3):
        raise ValueError(f"channel_axis is {channel_axis!r}, but image has the shape {array.shape}")

    def channels_last(values: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(np.atleast_3d(values), axis, -1)

    array = channels_last(array)
    held = None if mask is None else np.ascontiguousarray(_host_array("mask", mask) != 0)
    if held is not None and held.shape != array.shape[:2]:
        raise ValueError(f"mask has the shape {held.shape}, but it must be {array.shape[:2]}")
    if np.ma.is_masked(image):
        shown = ~channels_last(np.ma.getmaskarray(image)).any(axis=2)
        held = np.ascontiguousarray(shown if held is None else held & shown)
    if np.can_cast(array.dtype, np.float32):
        return samples(array), held
    wide = {"i": np.int64, "u": np.uint64, "f": np.float64}[array.dtype.kind]
    return np.require(array, wide, ["ALIGNED", "C"]), held
