"""Decode one image file to linear Rec.709, a strip at a time so that a huge one can shrink as it is read."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from synth.errors import InputError
from synth.limits import MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE
from synth.openimageio import oiio
from synth.scene import colour
from synth.scene.channels import Layer, Part, choose_layer
from synth.scene.header import Encoding, read_encoding
from synth.scene.pfm import pfm_strips
from synth.scene.repair import repair_non_finite, repair_range
from synth.scene.source import SourceOptions, Transfer

cv2.setNumThreads(0)  # clips run in parallel, and a thread pool would hang a fork

_STRIP_ROWS = 256
"""A multiple of every EXR compression's block height."""
_MAX_PARTS = 1024
_FORMATS = ("openexr", "hdr", "pnm", "tiff", "png", "jpeg")


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded file."""

    image: np.ndarray
    """H×W×3 float32, linear Rec.709, finite and ≥ 0, upright, with square pixels."""
    native_size: tuple[int, int]
    """The width and height that `image` would have had without reduction."""
    transfer: Transfer | None
    """The declared curve, if the file held integers."""
    environment: str
    """The file's own tag: "LatLong Environment", "CubeFace Environment" or empty."""
    repairs: Counter[str]


def read_picture(path: Path, options: SourceOptions, max_width: int | None = None) -> Picture:
    """Read `path`, halving its size by area averaging until a panorama of `max_width` is no smaller."""
    with closing(_open(path)) as file:
        layer = choose_layer(path, _parts(file), options.layer)
        spec = file.spec(layer.part, 0)
        if spec.deep:
            raise InputError(f"{path}: a deep image, with a list of samples in each pixel; flatten it first")
        check_size(path, spec.width, spec.height)
        encoding = read_encoding(path, file.format_name(), spec, options.curve)
        size = max(round(spec.width * encoding.pixel_aspect), 1), spec.height
        native_size = size[::-1] if encoding.orientation > 4 else size
        factor = 1
        extent = max(native_size[0], math.isqrt(2 * size[0] * size[1]))
        while max_width and extent > max_width * factor and factor < _STRIP_ROWS:
            factor *= 2
        repairs: Counter[str] = Counter()
        strips = (_to_light(strip, encoding, repairs) for strip in _strips(path, file, spec, layer, encoding))
        image = _upright(_assemble(strips, size, factor), encoding.orientation)
        return Picture(
            image, native_size, encoding.transfer, spec.get_string_attribute("textureformat"), repairs
        )


def check_size(path: Path, width: int, height: int) -> None:
    if not 0 < width * height <= MAX_IMAGE_PIXELS or max(width, height) > MAX_IMAGE_SIDE:
        raise InputError(
            f"{path}: {width}×{height} pixels is outside the limit of "
            f"{MAX_IMAGE_SIDE:,} a side and {MAX_IMAGE_PIXELS:,} in all"
        )


def _open(path: Path) -> oiio.ImageInput:
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    if str(path).encode(errors="ignore").decode() != str(path):
        raise InputError(f"{str(path)!a}: the name is not valid UTF-8; rename it")
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    file = oiio.ImageInput.open(str(path), config)
    if file is None:
        raise InputError(f"{path}: cannot be read as an image: {_cause(oiio.geterror())}")
    if file.format_name() not in _FORMATS:
        raise InputError(f"{path}: {file.format_name()} images are not supported; convert it to EXR")
    return file


def _cause(message: str) -> str:
    if "no FORMAT specifier" in message:
        return (
            "FORMAT=32-bit_rle_rgbe was not found: the file is XYZE, or its header lacks that line, "
            "has over 100 lines or has one of exactly 128 characters; convert it to EXR"
        )
    return " ".join(message.split())[:300] or "unknown format"


def _parts(file: oiio.ImageInput) -> list[Part]:
    parts: list[Part] = []
    while len(parts) < _MAX_PARTS and file.seek_subimage(len(parts), 0):
        spec = file.spec()
        parts.append(Part(spec.get_string_attribute("oiio:subimagename"), spec.channelnames))
    file.geterror()  # seeking past the last part is no fault
    return parts


def _strips(
    path: Path, file: oiio.ImageInput, spec: oiio.ImageSpec, layer: Layer, encoding: Encoding
) -> Iterator[np.ndarray]:
    """The data window from the top, as rows×W×(1 or 3) float32, or uint16 if the file holds integers."""
    if file.format_name() == "pnm" and not encoding.transfer:
        yield from pfm_strips(path, _STRIP_ROWS)
        return
    first, last = min(layer.channels), max(layer.channels) + 1
    order = [channel - first for channel in layer.channels]
    kind = oiio.UINT16 if encoding.transfer else oiio.FLOAT
    planar = spec.get_string_attribute("planarconfig") == "separate"  # decodes only in whole stored strips
    stored_rows = spec.tile_height or (spec.get_int_attribute("tiff:RowsPerStrip") if planar else 0)
    rows = int(np.lcm(_STRIP_ROWS, stored_rows or 1))
    for top in range(spec.y, spec.y + spec.height, rows):
        bottom = min(top + rows, spec.y + spec.height)
        if spec.tile_width:
            window = spec.x, spec.x + spec.width, top, bottom, spec.z, spec.z + 1
            strip = file.read_tiles(layer.part, 0, *window, first, last, kind)
        else:
            strip = file.read_scanlines(layer.part, 0, top, bottom, 0, first, last, kind)
        if strip is None or file.has_error:
            raise InputError(f"{path}: truncated or damaged: {_cause(file.geterror())}")
        strip = strip.reshape(bottom - top, spec.width, last - first)
        yield strip if order == list(range(last - first)) else strip.take(order, axis=2)


def _to_light(strip: np.ndarray, encoding: Encoding, repairs: Counter[str]) -> np.ndarray:
    if encoding.transfer:
        strip = colour.light_table(encoding.transfer)[strip]
    repair_non_finite(strip, repairs)
    if encoding.matrix is not None and strip.shape[2] == 3:
        strip = cv2.transform(strip, encoding.matrix)
    repair_range(strip, repairs)
    return strip


def _assemble(strips: Iterator[np.ndarray], size: tuple[int, int], factor: int) -> np.ndarray:
    """One H×W×3 image of `size` / `factor`, rounded up."""
    width, height = (-(-side // factor) for side in size)
    image = np.empty((height, width, 3), np.float32)
    top = 0
    for strip in strips:
        if spare := -len(strip) % factor:
            strip = np.pad(strip, ((0, spare), (0, 0), (0, 0)), mode="edge")
        rows = len(strip) // factor
        if strip.shape[:2] != (rows, width):
            strip = cv2.resize(strip, (width, rows), interpolation=cv2.INTER_AREA)
        image[top : top + rows] = strip.reshape(rows, width, -1)
        top += rows
    return image


def _upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Apply a TIFF orientation, 1 to 8."""
    if orientation > 4:
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(image)
