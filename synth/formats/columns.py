"""From a file's own columns to a checked stream of `Events` in time order."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from synth.errors import InputError
from synth.events.stream import Events
from synth.jit import kernel
from synth.limits import MAX_SENSOR_SIDE

JITTER_US = 10_000
"""How far a real camera's times may step back. Prophesee's EVT3 does so by up to 4096 µs."""


class Ordered(Events):
    """Events whose reader has seen that time never falls, which saves `in_time_order` a pass."""


def to_events(t_us: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, path: Path) -> Events:
    """Events from columns of any numeric type, with polarity 0/1 or ±1."""
    if not (t_us.ndim == 1 and t_us.shape == x.shape == y.shape == p.shape):
        raise InputError(f"{path}: t, x, y and p are not four columns of one length")
    if not len(t_us):
        return Events.empty()
    sign = np.empty(len(p), np.int8)
    plain = p.view(np.uint8) if p.dtype == bool else p if p.itemsize == 1 else p.astype(np.float32)
    if not _signs(np.ascontiguousarray(plain), sign):
        raise InputError(f"{path}: polarity runs from {p.min()} to {p.max()}, and must be 0/1 or ±1")
    return Events(t_us, _pixels(x, "x", path), _pixels(y, "y", path), sign)


@kernel
def _signs(p: np.ndarray, out: np.ndarray) -> bool:
    """Fill `out` with ±1. False if a value is not -1, 0 or 1."""
    valid = True
    for i in range(len(p)):
        valid &= (p[i] == 1) | (p[i] == 0) | (p[i] == -1)
        out[i] = 1 if p[i] > 0 else -1
    return valid


def _pixels(column: np.ndarray, name: str, path: Path) -> np.ndarray:
    """uint16 coordinates. No value wraps around into the sensor."""
    if column.dtype == np.uint16:
        return np.ascontiguousarray(column)
    inside = column.min() >= 0 and (column.dtype == np.int16 or column.max() < MAX_SENSOR_SIDE)
    if not inside or (column.dtype.kind == "f" and (column != np.rint(column)).any()):
        raise InputError(f"{path}: {name} must be a whole number of pixels from 0 to {MAX_SENSOR_SIDE - 1}")
    return np.ascontiguousarray(column.view(np.uint16) if column.dtype == np.int16 else column, np.uint16)


@kernel
def _is_sorted(t: np.ndarray) -> bool:
    falls = 0
    for i in range(len(t) - 1):
        falls += t[i + 1] < t[i]
    return not falls


def in_time_order(chunks: Iterable[Events], path: Path) -> Iterator[Events]:
    """The same events in chunks that are not empty, with small reorderings undone. Large ones are errors."""
    held: deque[Events] = deque()
    latest = passed = np.iinfo(np.int64).min + JITTER_US
    for chunk in filter(len, chunks):
        if chunk.t[0] < latest or not (isinstance(chunk, Ordered) or _is_sorted(chunk.t)):
            _check_jitter(chunk.t, latest, passed, path)
            chunk = _merged(held, chunk)
        held.append(chunk)
        latest = chunk.t[-1]
        while held[0].t[-1] < latest - JITTER_US or len(held) > 64:
            passed = held[0].t[-1]
            yield held.popleft()
    yield from held


def _check_jitter(t: np.ndarray, latest: int, passed: int, path: Path) -> None:
    reached = np.maximum(np.maximum.accumulate(t), latest)
    late = (t < reached - JITTER_US) | (t < passed)
    if late.any():
        at = late.argmax()
        raise InputError(
            f"{path}: time goes back from {reached[at]} µs to {t[at]} µs; events must be sorted by time"
        )


def _merged(held: deque[Events], chunk: Events) -> Events:
    """`chunk`, sorted together with the held events that belong after its earliest. Those leave `held`."""
    earliest, parts = chunk.t.min(), [chunk]
    while held and held[-1].t[-1] > earliest:
        last = held.pop()
        split = np.searchsorted(last.t, earliest, "right")
        parts.insert(0, last[split:])
        if split:
            held.append(last[:split])
    joined = Events.concatenate(parts)
    return joined[np.argsort(joined.t, kind="stable")]
