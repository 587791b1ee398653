"""A moving still, or a video, as a run of passages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from synth.scene.passage import Passage, Sight
from synth.scene.plan import Choreography
from synth.scene.shutter import frame_blends

if TYPE_CHECKING:
    from synth.gpu.scene import CudaRenderer
    from synth.scene.renderer import Renderer
    from synth.scene.video import VideoScene


@dataclass(frozen=True)
class Wanted:
    """What the sensor and the camera ask of a scene."""

    step_px: float
    plane: int
    """What the event sensor looks at: `pixel.LUMINANCE` or `pixel.MOSAIC`."""
    shutter: float
    flow: bool


def film_still(renderer: Renderer | CudaRenderer, motion: Choreography, wanted: Wanted) -> Iterator[Passage]:
    t_us, frame_samples = motion.sample_times(wanted.step_px)
    yield Passage(t_us[:1], renderer.samples(motion.views(t_us[:1]), wanted.plane))
    for frame in range(0, len(frame_samples) - 1, renderer.batch_frames):
        edges = frame_samples[frame : frame + renderer.batch_frames + 1]
        times, edges = t_us[edges[0] : edges[-1] + 1], edges - edges[0]
        views, nothing = motion.views(times), [None] * (len(edges) - 1)
        sharp = renderer.pictures(views, frame_blends(times, edges, 0))
        blurred = (
            renderer.pictures(views, frame_blends(times, edges, wanted.shutter))
            if wanted.shutter
            else nothing
        )
        flows = (
            renderer.flows(views[edges[1:]], motion.rewinds(frame, frame + len(sharp)))
            if wanted.flow
            else nothing
        )
        sights = [
            Sight(*parts) for parts in zip(times[edges[1:]].tolist(), sharp, blurred, flows, strict=True)
        ]
        for first in range(1, len(times), renderer.batch_samples):
            batch = slice(first, first + renderer.batch_samples)
            yield Passage(
                times[batch],
                renderer.samples(views[batch], wanted.plane),
                sights if batch.stop >= len(times) else (),
            )


def film_video(scene: VideoScene, wanted: Wanted) -> Iterator[Passage]:
    yield Passage(np.zeros(1, np.int64), scene.first[None])
    for interval in scene.intervals():
        blurred = interval.blurred(wanted.shutter) if wanted.shutter else None
        sight = Sight(int(interval.t_us[-1]), interval.hdr, blurred, interval.flow if wanted.flow else None)
        for t_us, light in interval.samples(wanted.plane):
            yield Passage(t_us, light, [sight] if t_us[-1] == sight.t_us else ())
