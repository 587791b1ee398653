"""What an image file's header says about its pixels. OpenImageIO reports these things but applies none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synth.errors import InputError
from synth.openimageio import oiio
from synth.scene import colour
from synth.scene.source import Transfer

_NAMED_PRIMARIES = {
    "lin_ap0_scene": colour.ACES_AP0,
    "lin_ap1_scene": colour.ACES_AP1,
    "lin_rec2020_scene": colour.REC2020,
    "lin_p3d65_scene": colour.DISPLAY_P3,
    "lin_adobergb_scene": colour.ADOBE_RGB,
    "lin_ciexyzd65_scene": colour.XYZ,
}
_CURVED_SPACE = re.compile(r"(srgbe?|g\d\d|pq|hlg)_\w+_(scene|display)")
_RADIANCE_HEADER_BYTES = 1 << 16
_RADIANCE_ORIENTATIONS = ("-Y+X", "-Y-X", "+Y-X", "+Y+X", "+X-Y", "-X-Y", "-X+Y", "+X+Y")
_TIFF_LOG_PHOTOMETRICS = (32844, 32845)


@dataclass(frozen=True, eq=False)
class Encoding:
    """How stored values become an upright picture in linear Rec.709."""

    transfer: Transfer | None
    """The curve of integer codes. None for floats, which are linear."""
    matrix: np.ndarray | None
    """3×3, applied after the curve: primaries and exposure together."""
    pixel_aspect: float
    """A stored pixel's width over its height."""
    orientation: int
    """1 to 8, as in TIFF."""


def read_encoding(path: Path, file_format: str, spec: oiio.ImageSpec, declared: Transfer | None) -> Encoding:
    transfer = _transfer(path, spec, declared)
    try:
        with np.errstate(all="raise"):
            encoding = _radiance(path) if file_format == "hdr" else _tagged(spec, file_format, transfer)
        valid = 0.1 <= encoding.pixel_aspect <= 10 and (
            encoding.matrix is None or np.isfinite(encoding.matrix).all()
        )
    except (ValueError, TypeError, FloatingPointError):
        valid = False
    if not valid:
        raise InputError(f"{path}: the header's primaries, exposure or pixel shape are not valid")
    return encoding


def _transfer(path: Path, spec: oiio.ImageSpec, declared: Transfer | None) -> Transfer | None:
    if spec.get_int_attribute("tiff:PhotometricInterpretation") in _TIFF_LOG_PHOTOMETRICS:
        raise InputError(f"{path}: a LogLuv TIFF can only be read as 8 bits; convert it to EXR or float TIFF")
    if spec.format.basetype in (oiio.HALF, oiio.FLOAT, oiio.DOUBLE):
        if _CURVED_SPACE.fullmatch(space := spec.get_string_attribute("colorInteropID")):
            raise InputError(f"{path}: tagged as {space}, which is not linear light; convert it to linear")
        return None
    if declared is None:
        raise InputError(
            f"{path}: holds {8 * spec.format.size()}-bit code values, not linear light; "
            'declare their curve in a recipe, as in [source] curve = "srgb" (or linear, bt709, pq, hlg)'
        )
    return declared


def _tagged(spec: oiio.ImageSpec, file_format: str, transfer: Transfer | None) -> Encoding:
    named = _NAMED_PRIMARIES.get(
        spec.get_string_attribute("colorInteropID"), colour.implied_primaries(transfer)
    )
    matrix = colour.to_rec709(_primaries(spec.getattribute("chromaticities"), named))
    aspect = spec.get_float_attribute("PixelAspectRatio", 1.0) if file_format == "openexr" else 1.0
    return Encoding(transfer, matrix, aspect, spec.get_int_attribute("Orientation", 1))


def _radiance(path: Path) -> Encoding:
    """Each tool in a chain adds its own lines, which multiply. OpenImageIO keeps only the last one."""
    with path.open("rb") as file:
        header, rest = re.split(r"\n\r?\n", file.read(_RADIANCE_HEADER_BYTES).decode("latin-1"), maxsplit=1)
    exposures, corrections, primaries, aspects = (
        [[float(word) for word in line.split()] for line in re.findall(f"^{key}=(.*)", header, re.MULTILINE)]
        for key in ("EXPOSURE", "COLORCORR", "PRIMARIES", "PIXASPECT")
    )
    matrix = colour.to_rec709(_primaries(primaries[-1] if primaries else None, colour.REC709))
    for factors in exposures + corrections:
        matrix = (np.eye(3) if matrix is None else matrix) / np.maximum(factors, 0)
    orientation = 1 + _RADIANCE_ORIENTATIONS.index("".join(re.findall("[-+][XY]", rest)[:2]))
    return Encoding(None, matrix, float(np.prod(aspects) ** (1 if orientation > 4 else -1)), orientation)


def _primaries(chromaticities: Sequence[float] | None, otherwise: colour.Primaries) -> colour.Primaries:
    """Photoshop writes zeros where it does not know them."""
    return colour.Primaries(*chromaticities) if chromaticities and any(chromaticities) else otherwise
