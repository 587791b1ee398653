"""Read a recording's frames from image files, and their times from a text file."""

import os
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from synth.errors import InputError
from synth.formats.layout import Frames
from synth.formats.units import DIGITS_TO_US, MAX_US, TimeUnit, ask_unit, frame_unit, named_unit
from synth.scene.spreadsheet import failed_cell
from synth.text import read_text

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
TIME_FILES = ("images.txt", "timestamps.txt", "images/timestamps.txt", "image_timestamps.txt")
"""Where a recording's folder keeps its frame times."""
_IMAGE_FOLDERS = (".", "images", "imgs", "frames", "left/distorted", "left/rectified")
_TIME_THEN_NAME = re.compile(r"(?P<time>(?:[-+.\d][-+.\deE]*[\s,;]+){1,3})(?P<name>.*\.[A-Za-z]{3,4})\b.*")
_DATA = re.compile(rf"^[-+.]*\d|({'|'.join(map(re.escape, IMAGE_SUFFIXES))})\b", re.IGNORECASE)
_NAME_THEN_TIME = re.compile(r"(?P<name>.*\.[A-Za-z]{3,4})[\s,;]+(?P<time>.*)")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_NETPBM = re.compile(rb"P[56](?:(?:\s|#[^\n]*\n)+(\d{1,9})){3}")
"""Ends with the code of white, which OpenCV ignores: a 10-bit frame would be nearly black."""


def numbered(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The folder's visible files of these kinds, with 2.png before 10.png."""
    names = os.listdir(folder) if folder.is_dir() else []
    names = [name for name in names if name[0] != "." and name.lower().endswith(suffixes)]
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(24), name))
    return [folder / name for name in names]


def read_images(paths: Iterable[Path]) -> Iterator[np.ndarray]:
    """H×W×3 uint8 RGB."""
    for index, path in enumerate(paths):
        encoded = path.read_bytes()
        white = int(header[1]) if (header := _NETPBM.match(encoded)) else None
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        try:
            image = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
        except cv2.error:  # an empty file, or a header that claims over 2³⁰ pixels
            image = None
        if image is None or image.dtype not in (np.uint8, np.uint16):
            raise InputError(f"{path}: not an image of 8 or 16 bits, or cut short")
        if image.dtype == np.uint16 and not white:
            if index == 0 and 0 < image.max() < 4096:
                raise InputError(
                    f"{path}: a 16-bit image whose largest value is {image.max()}, so it is unclear what "
                    "white is. Scale 10- or 12-bit frames to the full range, or save them as PGM or PPM"
                )
            white = 65535
        image = cv2.convertScaleAbs(image, alpha=255 / white) if white else image
        yield cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def find_time_file(folder: Path) -> Path | None:
    return next((folder / name for name in TIME_FILES if (folder / name).is_file()), None)


def open_frames(path: Path, unit: TimeUnit | None) -> Frames:
    """Frames from a folder of images with a time file in or beside it, or from the time file itself.

    `unit` settles times that could be read two ways. Frames need not count in the same unit as events.
    """
    time_file = path if not path.is_dir() else find_time_file(path) or find_time_file(path.resolve().parent)
    if time_file is None:
        raise InputError(f"{path}: no timestamps.txt or images.txt in or beside it gives the frames' times")
    listing = cache(lambda: _list_frames(path, time_file, unit))
    return Frames(lambda: listing()[0], lambda: read_images(listing()[1]))


def _list_frames(path: Path, time_file: Path, unit: TimeUnit | None) -> tuple[np.ndarray, list[Path]]:
    t_us, names = read_times(time_file, unit)
    if names:
        paths = [time_file.parent / name.replace("\\", "/") for name in names]
        if missing := next((image for image in paths if not image.is_file()), None):
            raise InputError(f"{time_file}: lists {missing}, which does not exist")
    else:
        folders = [path] * path.is_dir() + [time_file.parent / name for name in _IMAGE_FOLDERS]
        paths = next(filter(None, (numbered(folder, IMAGE_SUFFIXES) for folder in folders)), [])
    if len(paths) != len(t_us):
        raise InputError(f"{time_file}: {len(t_us)} times for {len(paths)} images")
    return t_us, paths


def read_times(path: Path, unit: TimeUnit | None) -> tuple[np.ndarray, list[str]]:
    """int64 microseconds and any image names, from rows of `[index] time [image]` or `image time`."""
    header, names = [], []
    rows: dict[int, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if failed_cell(line):
            raise InputError(f"{path}, line {number}: {line[:80]!r} is not one time")
        line = line[:1000].replace('"', "").partition(" #")[0].strip(" \t,;")
        row = _TIME_THEN_NAME.fullmatch(line) or _NAME_THEN_TIME.fullmatch(line)
        numbers = row["time"].strip(" \t,;") if row else line
        if line.startswith(("#", "%")) or not (rows or _DATA.search(line)):
            header.append(line)
        elif line:
            rows[number] = numbers
            names += [row["name"]] if row else []
    if not rows:
        raise InputError(f"{path}: holds no frame times")
    times = _times(path, rows)
    written = np.array(times, np.float64)
    found = named_unit(" ".join(header)) or frame_unit(written) or unit
    if found is None:
        raise ask_unit(path, written)
    t_us = [round(time.scaleb(DIGITS_TO_US[found])) for time in times]
    if max(map(abs, t_us)) >= MAX_US:
        raise InputError(f"{path}: a time is too large to be in {found}")
    return np.array(t_us, np.int64), names


def _times(path: Path, rows: dict[int, str]) -> list[Decimal]:
    """Each line's time. A comma is a decimal point, unless the numbers before it count the rows."""
    fields = [re.split(r"[\s;]+|,\s*", row, maxsplit=1) for row in rows.values()]
    indexed = any(
        all(row[0] == str(k) and len(row) == 2 for k, row in enumerate(fields, start)) for start in (0, 1)
    )
    times = [row[1] for row in fields] if indexed else list(rows.values())
    for number, time in zip(rows, times, strict=True):
        if not _NUMBER.fullmatch(time.replace(",", ".")):
            raise InputError(f"{path}, line {number}: {rows[number][:80]!r} is not one time")
    return [Decimal(time.replace(",", ".")) for time in times]
