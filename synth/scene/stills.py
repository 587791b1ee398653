"""Read a still source: a photograph, a panorama, a cube map or a procedural scene."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from synth.errors import InputError
from synth.scene import cubemap
from synth.scene.colour import HDR_TRANSFERS
from synth.scene.image_file import Picture, read_picture
from synth.scene.procedural import draw_scene
from synth.scene.source import Source, SourceOptions, Transfer

_DISPLAY_RANGE = 4096
"""A little more than 8-bit sRGB spans, from its first step to white."""


@dataclass(frozen=True, eq=False)
class Still:
    image: np.ndarray
    """H×W×3 float32, linear Rec.709, finite and ≥ 0."""
    panorama: bool
    """Whether `image` is equirectangular, covering the whole sphere."""
    is_hdr: bool
    repairs: dict[str, int]
    """How many values were "nan", "infinite", "negative" or "too_bright". Kinds with none are left out."""
    native_size: tuple[int, int]
    """The width and height of `image` before any reduction."""


def read_hdr(
    path: str | PathLike[str], *, curve: Transfer | None = None, layer: str | None = None
) -> np.ndarray:
    """An EXR, Radiance, PFM or float TIFF file as H×W×3 float32: linear Rec.709, finite and ≥ 0.

    An integer file needs its `curve`. `layer` picks an EXR layer, part or view other than the main picture.
    """
    return read_picture(Path(path), SourceOptions(curve=curve, layer=layer)).image


def read_still(source: Source, options: SourceOptions, max_width: int | None = None) -> Still:
    """Decode `source`. A file that is large for `max_width` is reduced, as `read_picture` says."""
    if source.kind == "procedural":
        image = draw_scene(np.random.default_rng(source.seed))
        return Still(image, False, True, {}, (image.shape[1], image.shape[0]))
    picture = read_picture(source.files[0], options, max_width)
    image, (width, height) = picture.image, picture.native_size
    if options.projection == "flat":
        panorama = False
    elif layout := _cube_layout(source, picture):
        image = cubemap.to_equirectangular(image, layout, max_width, shared_edges=bool(picture.environment))
        width, height, panorama = 4 * width // layout.columns, 2 * width // layout.columns, True
    else:
        tagged = picture.environment == "LatLong Environment"
        panorama = options.projection == "panorama" or tagged or abs(width - 2 * height) <= 1
    return Still(image, panorama, is_hdr(picture), dict(picture.repairs), (width, height))


def is_hdr(picture: Picture) -> bool:
    """False for a display curve, and for floats converted from one: they end at white or have 256 levels."""
    if picture.transfer:
        return picture.transfer in HDR_TRANSFERS
    peak = picture.image.max()
    if peak > 1.0001:
        return True
    step = max(len(picture.image) // 256, 1)
    green = picture.image[::step, ::step, 1]
    has_deep_shadows = ((green > 0) & (green < 1 / _DISPLAY_RANGE)).mean() > 0.001
    return len(np.unique(green)) > 256 and bool(peak < 0.9999 or has_deep_shadows)


def _cube_layout(source: Source, picture: Picture) -> cubemap.Layout | None:
    if picture.environment != "CubeFace Environment":
        return cubemap.find_layout(picture.image)
    width, height = picture.native_size
    if height != 6 * width:
        raise InputError(f"{source.path}: tagged as a cube map, but {width}×{height} is not six square faces")
    return cubemap.OPENEXR
