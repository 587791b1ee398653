"""The cameras' own files: iniVation's AEDAT4 through `aedat`, and Prophesee's RAW through `eventcv`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from synth.errors import InputError
from synth.events.stream import Events
from synth.formats.columns import to_events
from synth.formats.layout import Contents, Frames, optional_library
from synth.jit import kernel

CHUNK_EVENTS = 1 << 17
"""How many are taken from a RAW file at a time: few enough to stay in the processor's cache."""


def read_aedat4(path: Path) -> Contents:
    """The first event stream and the first frame stream: of a stereo pair, the left camera."""
    aedat = optional_library("aedat", path)
    with _decoding(path):
        streams = sorted(aedat.Decoder(path).id_to_stream().items(), reverse=True)
    first = {stream["type"]: {"id": number, **stream} for number, stream in streams}
    if "events" not in first:
        raise InputError(f"{path}: holds no event stream")

    def packets(kind: str) -> Iterator[Any]:
        with _decoding(path):
            yield from (
                packet[kind] for packet in aedat.Decoder(path) if packet["stream_id"] == first[kind]["id"]
            )

    def chunks() -> Iterator[Events]:
        for packet in packets("events"):
            yield to_events(packet["t"].astype(np.int64), packet["x"], packet["y"], packet["on"], path)

    frames = Frames(
        cache(lambda: np.array([frame["t"] for frame in packets("frame")], np.int64)),
        lambda: (_rgb(frame["pixels"]) for frame in packets("frame")),
    )
    size = first["events"]["width"], first["events"]["height"]
    return Contents(chunks, size=size, frames=frames if "frame" in first else None)


def read_raw(path: Path) -> Contents:
    """EVT2 or EVT3. The file holds no frames."""
    with path.open("rb") as file:
        header = b"".join(re.findall(rb"^%[ -~]*\r?\n", file.read(4096), re.MULTILINE)).decode().lower()
    if re.search(r"evt ?2\.?1", header):  # eventcv would decode it as EVT2, without complaint
        raise InputError(f"{path}: the EVT2.1 encoding cannot be read; record or convert to EVT2 or EVT3")
    eventcv = optional_library("eventcv", path)
    width, height = (re.search(rf"\b{side}=(\d+)", header) for side in ("width", "height"))
    stated = (int(width[1]), int(height[1])) if width and height else None
    with _decoding(path):
        reader = eventcv.open(str(path), sensor_size=stated)

    def chunks() -> Iterator[Events]:
        for start in range(0, reader.n_events, CHUNK_EVENTS):
            rows = reader.slice_count(start, start + CHUNK_EVENTS).numpy()
            events = Events.empty(len(rows))
            _split_rows(rows, events.t, events.x, events.y, events.p)
            yield events

    return Contents(chunks, reader.n_events, reader.sensor_size if reader.n_events or stated else None)


@kernel
def _split_rows(rows: np.ndarray, t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray) -> None:
    """eventcv's rows of (x, y, t, p) in one pass, where NumPy takes four. RAW's x and y have 11 bits."""
    for i in range(len(rows)):
        x[i], y[i], t[i], p[i] = rows[i, 0], rows[i, 1], rows[i, 2], 1 if rows[i, 3] > 0 else -1


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{path}: damaged, cut short or not a camera's file: {error}") from None


def _rgb(pixels: np.ndarray) -> np.ndarray:
    """8-bit RGB from grey, RGB or RGBA of 8 or 16 bits."""
    pixels = np.atleast_3d(pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))
