"""Find the clips of videos and sequences, with a long one shared among the workers."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from synth.builder.pools import Pool
from synth.builder.tasks import Batch, run_batches, scan
from synth.recipe import Recipe
from synth.scene.slicing import NO_CLIP, Mark, Stretch, join, slice_clips
from synth.scene.source import MOVING, Cut, Source
from synth.store.manifest import Failure

STRETCH_BYTES = 1 << 20
"""Less of a video than this is decoded about as soon as a worker starts, even if it is nearly still 4K."""

Scanned = list[Mark] | Failure


def find_clips(
    work: list[Batch], recipe: Recipe, pool: Pool
) -> tuple[dict[str, dict[int, Cut]], list[Failure]]:
    """The cuts of each source that moves, by name and number; and the failures, which have none.

    Each answer is that of one worker reading from start to end.
    """
    videos = [batch for batch in work if batch.source.kind in MOVING]
    marks = _scan(_stretches(videos, pool.size), recipe, pool)
    marks |= _scan([batch for batch in videos if batch.source.name not in marks], recipe, pool)
    cuts, failures = {}, []
    for batch in videos:
        name, (_, _, frames) = batch.source.name, recipe.shape(batch.record.split)
        found = marks[name]
        cuts[name] = {} if isinstance(found, Failure) else dict(enumerate(slice_clips(found, frames)))
        if not cuts[name]:
            failures.append(found if isinstance(found, Failure) else Failure(name, None, NO_CLIP))
    return cuts, failures


def _stretches(videos: list[Batch], workers: int) -> list[Batch]:
    """No more of them than it takes to occupy the workers, since each decodes from a key frame before it."""
    sizes = [_size(batch.source) for batch in videos]
    most_bytes = max(math.ceil(sum(sizes) / workers), STRETCH_BYTES)
    counts = (max(math.ceil(size / most_bytes), 1) for size in sizes)
    return [
        replace(batch, stretch=Stretch(number, count))
        for batch, count in zip(videos, counts, strict=True)
        for number in range(count)
    ]


def _size(source: Source) -> int:
    with suppress(OSError):  # its scan will say what is wrong
        return sum(path.stat().st_size for path in source.files)
    return 0


def _scan(stretches: list[Batch], recipe: Recipe, pool: Pool) -> dict[str, Scanned]:
    """By name. A video is left out if it has to be read again in one piece."""
    results = run_batches(pool, partial(scan, recipe.source), stretches)
    bar = tqdm(results, "scanning video", len(stretches), unit="part", leave=False, disable=not stretches)
    scanned = defaultdict(list)
    for batch, [result] in sorted(bar, key=lambda done: done[0].stretch):
        scanned[batch.source.name].append(result)
    return {name: whole for name, parts in scanned.items() if (whole := _joined(parts)) is not None}


def _joined(parts: list[Scanned]) -> Scanned | None:
    """None if they do not meet, or if any has a fault, which a seek may have caused."""
    if len(parts) == 1:
        return parts[0]
    sound = [part for part in parts if not isinstance(part, Failure)]
    return join(sound) if len(sound) == len(parts) else None
