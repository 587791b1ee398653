"""A folder of frames with one text file of events each, as HDRev-Net's real recordings come."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from synth.errors import InputError
from synth.events.stream import Events
from synth.formats.event_text import EventText
from synth.formats.frame_files import read_images
from synth.formats.layout import Contents, Frames
from synth.formats.units import TimeUnit


def read(paths: list[Path], images: list[Path], unit: TimeUnit | None, columns: str | None) -> Contents:
    """Files pair up in the order of their numbers. Without `images`, only the events are read."""
    if images and len(images) != len(paths):
        raise InputError(f"{paths[0].parent}: {len(paths)} event files for {len(images)} frames")
    sizes = [path.stat().st_size for path in paths]
    largest = EventText(paths[np.argmax(sizes)], columns)
    found = unit or largest.unit()

    def chunks() -> Iterator[Events]:
        for path in paths:
            yield from EventText(path, columns).chunks(found)

    @cache
    def edges_us() -> np.ndarray:
        return _interval_edges(paths, found, columns)

    count = largest.sample[1] * sum(sizes) // max(*sizes, 1)
    if not images:
        return Contents(chunks, count, largest.header.size)
    frames = Frames(lambda: edges_us()[1:], lambda: read_images(images))
    return Contents(chunks, count, largest.header.size, frames, lambda: int(edges_us()[0]))


def _interval_edges(paths: list[Path], unit: TimeUnit, columns: str | None) -> np.ndarray:
    """The first interval's start, then each frame's time: just after the last event in its file.

    The frame of an empty file is placed evenly between its neighbours.
    """
    edges: dict[int, int] = {}
    for index, path in enumerate(paths):
        spans = [(c.t.min(), c.t.max()) for c in EventText(path, columns).chunks(unit) if len(c)]
        if spans:
            first, last = int(np.min(spans)), int(np.max(spans))
            previous = next(reversed(edges.values()), first)
            if first < previous - 1:
                raise InputError(
                    f"{path}: starts at {first} µs, before the previous file ends; they must share a clock"
                )
            edges.setdefault(index, first)
            edges[index + 1] = last + 1
    if not edges:
        raise InputError(f"{paths[0].parent}: no events, and no timestamps.txt to give the frames' times")
    known, origin = np.array(list(edges)), next(iter(edges.values()))
    times, every = np.array(list(edges.values())) - origin, np.arange(len(paths) + 1)
    beyond = (every - every.clip(known[0], known[-1])) * times[-1] / (known[-1] - known[0])
    placed = origin + np.rint(np.interp(every, known, times) + beyond).astype(np.int64)
    return np.maximum.accumulate(placed - every) + every  # a microsecond apart at least
