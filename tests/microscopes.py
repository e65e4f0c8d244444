"""Generated scans, saved as microscopes and their programs save them."""

import json
import struct
import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from tiles import BRIGHTNESS, texture

PIXEL = 0.65
SIZE = (120, 100)
CHANNELS = {"DAPI": (0, 0, 255), "GFP": (0, 255, 0)}
SCHEMA = "http://www.openmicroscopy.org/Schemas/OME/2016-06"


@dataclass
class Well:
    """`sample` has the axes time, channel, depth, y and x, and so has each tile."""

    sample: np.ndarray
    tiles: list
    corners: np.ndarray
    stage: np.ndarray


def well(seed=0, grid=(2, 3), shape=(2, 2, 3), overlap=0.2, axes=((1, 0), (0, 1))):
    """Return tiles that fill their sample, and a stage in micrometres that is a little out."""
    (width, height), rng = SIZE, np.random.default_rng(seed)
    row, column = np.divmod(np.arange(grid[0] * grid[1]), grid[1])
    corners = np.round(np.column_stack([column * width, row * height]) * (1 - overlap)).astype(int)
    extent = (corners[-1, 1] + height, corners[-1, 0] + width)
    planes = [texture(extent, 100 * seed + plane) for plane in range(np.prod(shape))]
    sample = (BRIGHTNESS + np.reshape(planes, (*shape, *extent))).astype(np.uint16)
    tiles = [sample[..., y : y + height, x : x + width] for x, y in corners]
    slips = rng.uniform(-2, 2, corners.shape) * (overlap > 0)
    return Well(sample, tiles, corners, (corners + slips) @ axes * PIXEL + 9000 * (seed + 1))


def rgba(colour):
    return struct.unpack(">i", bytes([*colour, 255]))[0]


def ome_metadata(tile, x, y, **more):
    count = np.prod(tile.shape[:3])
    colours = [rgba(colour) for colour in CHANNELS.values()]
    return {
        "axes": "TCZYX",
        "PhysicalSizeX": PIXEL,
        "PhysicalSizeY": PIXEL,
        "PhysicalSizeZ": 2.5,
        "TimeIncrement": 30.0,
        "Channel": {"Name": list(CHANNELS), "Color": colours},
        "Plane": {"PositionX": [x] * count, "PositionY": [y] * count},
        **more,
    }


def ome_files(folder, well):
    for site, (tile, at) in enumerate(zip(well.tiles, well.stage, strict=True)):
        # The names run against the order in which the tiles were taken.
        path = Path(folder, f"tile{99 - site}.ome.tif")
        tifffile.imwrite(path, tile, photometric="minisblack", metadata=ome_metadata(tile, *at))


def ome_series(folder, *wells):
    """One file. With several wells it is a plate, whose second row they are in."""
    path, listed, count = Path(folder, "scan.ome.tif"), "", 0
    with tifffile.TiffWriter(path) as tiff:
        for column, one in enumerate(wells):
            listed += f'<Well ID="Well:{column}" Row="1" Column="{column}">'
            for tile, at in zip(one.tiles, one.stage, strict=True):
                tiff.write(tile, photometric="minisblack", metadata=ome_metadata(tile, *at))
                listed += f'<WellSample Index="{count}"><ImageRef ID="Image:{count}"/></WellSample>'
                count += 1
            listed += "</Well>"
    if len(wells) > 1:
        plate = f'<Plate ID="Plate:0">{listed}</Plate><Image '
        tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("<Image ", plate, 1).encode())


def ome_image(number, shape, at, runs, label=""):
    """`runs` has a file, a page, and a time, channel and depth for each plane."""
    data = "".join(
        f'<TiffData IFD="{page}" FirstT="{t}" FirstC="{c}" FirstZ="{z}" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{uuid.uuid5(uuid.NAMESPACE_URL, name)}</UUID></TiffData>'
        for name, page, (t, c, z) in runs
    )
    channels = "".join(
        f'<Channel Name="{name}" Color="{rgba(rgb)}"/>' for name, rgb in CHANNELS.items()
    )
    return (
        f'<Image ID="Image:{number}"><StageLabel Name="{label}"/><Pixels DimensionOrder="XYCZT"'
        f' Type="uint16" SizeX="{SIZE[0]}" SizeY="{SIZE[1]}" SizeT="{shape[0]}" SizeC="{shape[1]}"'
        f' SizeZ="{shape[2]}" PhysicalSizeX="{PIXEL}" PhysicalSizeY="{PIXEL}">{channels}{data}'
        f'<Plane PositionX="{at[0] / 1000}" PositionXUnit="mm" PositionY="{at[1]}"/>'
        "</Pixels></Image>"
    )


def ome_companion(folder, well):
    """A file for each plane, and all the metadata in another."""
    images, shape = "", well.sample.shape[:3]
    reference = f'<OME xmlns="{SCHEMA}"><BinaryOnly MetadataFile="scan.companion.ome"/></OME>'
    for site, (tile, at) in enumerate(zip(well.tiles, well.stage, strict=True)):
        runs = [(f"p{site}_{n}.ome.tif", 0, index) for n, index in enumerate(np.ndindex(shape))]
        images += ome_image(site, shape, at, runs)
        for name, _, index in runs:
            tifffile.imwrite(Path(folder, name), tile[index], description=reference, metadata=None)
    Path(folder, "scan.companion.ome").write_text(f'<OME xmlns="{SCHEMA}">{images}</OME>')


def micro_manager_plane(site, label, at, index):
    keys = ("FrameIndex", "ChannelIndex", "SliceIndex")
    return {
        **dict(zip(keys, index, strict=True)),
        "PositionIndex": site,
        "PositionName": label,
        "XPositionUm": at[0],
        "YPositionUm": at[1],
        "PixelSizeUm": PIXEL,
    }


def micro_manager_stacks(folder, wells, finished=True, tagged=True):
    """A file for each site. A finished one starts with the OME-XML of the whole experiment."""
    sites = [
        (f"{name}-Site_{site}", tile, at)
        for name, one in wells.items()
        for site, (tile, at) in enumerate(zip(one.tiles, one.stage, strict=True))
    ]
    shape = times, channels, depths = sites[0][1].shape[:3]
    names = [f"run_MMStack_{label}.ome.tif" for label, *_ in sites]
    images = "".join(
        ome_image(n, shape, at, [(names[n], *run) for run in enumerate(np.ndindex(shape))], label)
        for n, (label, _, at) in enumerate(sites)
    )
    ome = f'<?xml version="1.0"?><OME xmlns="{SCHEMA}">{images}</OME>' if finished else " " * 9
    imagej = (
        f"ImageJ=1.53c\nchannels={channels}\nslices={depths}\nframes={times}\norder=zct\nunit=um\n"
    )
    ramp = np.arange(256, dtype=np.uint8)
    tables = [np.outer(np.array(rgb) // 255, ramp).astype(np.uint8) for rgb in CHANNELS.values()]
    first = [(271, "s", 0, imagej), *tifffile.imagej_metadata_tag({"LUTs": tables}, "<")]
    for site, (label, tile, at) in enumerate(sites):
        path = Path(folder, names[site])
        with tifffile.TiffWriter(path, ome=False) as tiff:
            for index in np.ndindex(shape):
                plane = micro_manager_plane(site, label, at, index)
                plane["Channel"] = list(CHANNELS)[index[1]]
                tiff.write(
                    tile[index],
                    description=None if any(index) else ome,
                    metadata=None,
                    resolution=(1e4 / PIXEL, 1e4 / PIXEL),
                    resolutionunit="centimeter",
                    extratags=([] if any(index) else first)
                    + tagged * [(51123, "s", 0, json.dumps(plane))],
                )
        # tifffile will not write two descriptions, so the second was given the next tag.
        with tifffile.TiffFile(path) as tiff:
            offset = tiff.pages[0].tags[271].offset
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(struct.pack("<H", 270))


def micro_manager_files(folder, well, version):
    """A folder for each site, and a file for each plane. Version 1 has no info in the files."""
    colours = [struct.unpack(">i", bytes([255, *rgb]))[0] for rgb in CHANNELS.values()]
    for site, (tile, at) in enumerate(zip(well.tiles, well.stage, strict=True)):
        own = Path(folder, f"Pos{site}")
        own.mkdir()
        notes = {"Summary": {"ChNames": list(CHANNELS), "ChColors": colours, "z-step_um": 2.5}}
        for t, c, z in np.ndindex(tile.shape[:3]):
            plane = micro_manager_plane(site, own.name, at, (t, c, z))
            if version == 1:
                name, info = f"img_{t:09}_{list(CHANNELS)[c]}_{z:03}.tif", {}
                notes[f"FrameKey-{t}-{c}-{z}"] = plane
            else:
                name = f"img_channel{c:03}_position{site:03}_time{t:09}_z{z:03}.tif"
                info = {"Info": json.dumps(plane)}
            tifffile.imwrite(own / name, tile[t, c, z], imagej=True, metadata=info)
        (own / "metadata.txt").write_text(json.dumps(notes))


def metaseries(path, pixels, label, at, channel, focus, shrunk):
    values = {
        "spatial-calibration-state": "on",
        "spatial-calibration-x": PIXEL * shrunk,
        "spatial-calibration-y": PIXEL * shrunk,
        "spatial-calibration-units": "um",
        "stage-position-x": round(at[0], 2),
        "stage-position-y": round(at[1], 2),
        "stage-label": label,
        "z-position": focus,
        "wavelength": (440, 510)[channel],
        "_IllumSetting_": list(CHANNELS)[channel],
    }
    lines = "".join(f'<prop id="{key}" value="{value}"/>\n' for key, value in values.items())
    text = f"<MetaData>\n<PlaneInfo>\n{lines}</PlaneInfo>\n</MetaData>"
    tifffile.imwrite(path, pixels[::shrunk, ::shrunk], description=text, metadata=None)


def image_xpress(folder, wells):
    """Each plane has a thumbnail. Beside a stack's folders lie its projections."""
    for name, one in wells.items():
        times, _, depths = shape = one.sample.shape[:3]
        for site, (tile, at) in enumerate(zip(one.tiles, one.stage, strict=True), 1):
            for t, c, z in np.ndindex(shape):
                top = Path(folder, f"TimePoint_{t + 1}" if times > 1 else "")
                planes = {top / f"ZStep_{z + 1}": tile[t, c, z]} if depths > 1 else {}
                if z == 0:
                    planes[top] = tile[t, c].max(0)
                for own, pixels in planes.items():
                    own.mkdir(parents=True, exist_ok=True)
                    for mark, shrunk in ("", 1), ("_thumb", 8):
                        stem = f"My_Plate_{name}_s{site}_w{c + 1}{mark}"
                        guid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{stem}{t}{z}")).upper()
                        label = f"{name} : Site {site}"
                        metaseries(
                            own / f"{stem}{guid}.tif", pixels, label, at, c, 900 + 2.5 * z, shrunk
                        )
