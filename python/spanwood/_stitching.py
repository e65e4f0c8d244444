"""Where tiles lie, for one mosaic and for a plate, and what can be made of that."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from . import _mosaics, _native, _tiles
from ._mosaics import Blend, FlatField, Projection
from ._tiles import Path, Pixels, Source, TileList
from ._warnings import warn


@dataclass(frozen=True, eq=False, kw_only=True)
class Stitching:
    """Where tiles lie, and how that is known. `stitch` returns it.

    Attributes
    ----------
    positions : float array of shape (n_tiles, 2)
        The (x, y) of each tile's upper left corner, in pixels. The least x and y are 0.
    status : str array of shape (n_tiles,)
        "measured" if the tile matches a neighbour, "modelled" if the stage model placed it, and
        "missing" for a hole.
    seams : structured array
        A row for each two neighbours, with the fields `source` and `target` (tiles), `dx` and `dy`
        (the target's position less the source's), `quality` (their correlation), `residual`
        (pixels from the final positions) and `status`: "tree", "loop" (it agrees with the tree),
        "dropped" (contradicted) or "unmeasured" (the offset is the stage model's).
    overlap : tuple of float
        The usual overlap in x and in y, in percent.
    repeatability : float
        How far, in pixels, a sound seam strays at most from the stage's usual step.
    device : str
        The device that found the spanning forest.
    axes : str
        Which way the axes of the stage, or of the positions that were given, run in the images.
    """

    positions: NDArray[np.float64]
    status: NDArray[np.str_]
    seams: NDArray[np.void] = field(repr=False)
    overlap: tuple[float, float]
    repeatability: float
    device: str
    # The fields with a default are those that older pickles lack.
    axes: str = "x runs right and y runs down"
    _tiles: TileList | _native.Scan = field(repr=False)
    _n_jobs: int | None = field(repr=False)
    _well: int = field(default=0, repr=False)
    _channel: int = field(default=0, repr=False)

    @property
    def files(self) -> list[str | None]:
        """Each tile's first file in the channel that was measured. None for a hole or an array."""
        scan = self._source()
        if not isinstance(scan, dict):
            return [None] * len(scan)
        planes = scan["wells"][self._well][1][self._channel * scan["depths"] :][: scan["depths"]]
        found = (
            [tile[0] for tile in place if isinstance(tile, tuple)]
            for place in zip(*planes, strict=True)
        )
        return [os.path.join(scan["folder"], names[0]) if names else None for names in found]

    @property
    def channels(self) -> list[str]:
        """The channels' names. A single channel may have an empty one."""
        scan = self._source()
        return [name for name, *_ in scan["channels"]] if isinstance(scan, dict) else [""]

    @property
    def n_depths(self) -> int:
        """The number of depths in each tile."""
        return _tiles.shape(self._source())[2]

    @property
    def n_times(self) -> int:
        """The number of time points."""
        return _tiles.shape(self._source())[0]

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """The width and height of a pixel in micrometres, if they are known."""
        scan = self._source()
        return scan["pixel_size"] if isinstance(scan, dict) else None

    def mosaic(
        self,
        blend: Blend = "linear",
        *,
        channel: int | str | None = None,
        depth: int | Projection | None = None,
        time: int | None = None,
        flat_field: FlatField = False,
    ) -> Pixels:
        """Return one plane of the tiles as one image, as `assemble` does.

        By default the channel is the one that was measured. `flat_field=True` estimates the
        shading from every well of the plate.
        """
        source = self._source()
        warn(_mosaics.unchosen(source, time, channel, depth))
        plane = _tiles.plane(time, self._channel if channel is None else channel, depth)
        blending = _mosaics.blending(blend, flat_field, self._n_jobs)
        return _mosaics.one_plane(source, self._placed(), plane, blending)

    def stack(
        self,
        blend: Blend = "linear",
        *,
        project: Projection | None = None,
        flat_field: FlatField = False,
    ) -> Pixels:
        """Return every plane, in an array of shape (times, channels, depths, height, width).

        Colours, if there are any, are on a last axis. `project` makes one depth of them all.
        """
        blending = _mosaics.blending(blend, flat_field, self._n_jobs)
        return _mosaics.all_planes(self._source(), self._placed(), project, blending)

    def save(
        self,
        path: Path,
        blend: Blend = "linear",
        *,
        project: Projection | None = None,
        flat_field: FlatField = False,
    ) -> None:
        """Write what `stack` returns, in bounded memory, as `.ome.tif`, `.ome.zarr` or `.png`.

        In the name, `{well}` stands for the well, and `{channel}` gives each channel a file.
        """
        blending = _mosaics.blending(blend, flat_field, self._n_jobs)
        _mosaics.save(self._source(), [self._placed()], path, project, blending)

    def _source(self) -> Source:
        return _tiles.source(self._tiles, self._n_jobs)[0]

    def _placed(self) -> _mosaics.Placed:
        return self._well, _tiles.positions(self.positions)


@dataclass(frozen=True, eq=False, kw_only=True)
class Plate(Mapping[str, Stitching]):
    """A mapping from the name of each well to its `Stitching`. `stitch_plate` returns it.

    Attributes
    ----------
    failed : dict
        For each well that could not be stitched, the reason.
    """

    failed: dict[str, str]
    _wells: dict[str, Stitching] = field(repr=False)

    def __getitem__(self, well: str) -> Stitching:
        return self._wells[well]

    def __iter__(self) -> Iterator[str]:
        return iter(self._wells)

    def __len__(self) -> int:
        return len(self._wells)

    def save(
        self,
        path: Path,
        blend: Blend = "linear",
        *,
        project: Projection | None = None,
        flat_field: FlatField = False,
    ) -> None:
        """Write every well as `Stitching.save` does, or all as one `.ome.zarr` plate."""
        first = next(iter(self.values()))
        blending = _mosaics.blending(blend, flat_field, first._n_jobs)
        wells = [well._placed() for well in self.values()]
        _mosaics.save(first._source(), wells, path, project, blending)
