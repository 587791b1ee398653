"""The CUDA kernels that look at a reel of scenes: pictures, flow, and voxel grids made with no event list."""

from typing import Any

import numpy as np
from numba import float32 as f32
from numba import int32 as i32
from numba import uint32 as u32

from synth.events import pixel as event
from synth.fmath import fma
from synth.gpu import reel
from synth.gpu.launch import arrays, cuda, cuda_kernel, place
from synth.jit import shared
from synth.scene import pixel as scene


@shared
def _stage(
    texels: np.ndarray, clips: np.ndarray, shapes: np.ndarray, clip: int
) -> tuple[Any, scene.Sheet, Any]:
    """One clip's texture, its size, and its objects."""
    row = clips[clip]
    sheet = scene.Sheet(i32(row[reel.WIDTH]), i32(row[reel.HEIGHT]), row[reel.PANORAMA] != 0, False)
    return texels[row[reel.OFFSET] :], sheet, shapes[clip][: row[reel.OBJECTS]]


@shared
def _row(clips: np.ndarray, clip: int, sample: int) -> int:
    """Where in `views` one of a clip's samples starts."""
    return u32(clips[clip, reel.ROW] + sample * (clips[clip, reel.OBJECTS] + 1))


@shared
def _paint(
    i: int, texels: np.ndarray, clips: np.ndarray, shapes: np.ndarray, views: np.ndarray,
    pictures: np.ndarray, weights: np.ndarray, plane: int, out: np.ndarray,
) -> None:  # fmt: skip
    """`out` is pictures×C×H×W, for one plane or three from `plane` on."""
    n, y, x = place(i, out.shape[2], out.shape[3])
    picture = pictures[n]
    texture, sheet, objects = _stage(texels, clips, shapes, picture[reel.CLIP])
    rgb, red, green, blue = out.shape[1] == 3, f32(0), f32(0), f32(0)
    for k in range(picture[reel.COUNT]):
        row, weight = (
            _row(clips, picture[reel.CLIP], picture[reel.FIRST] + k),
            weights[picture[reel.WEIGHTS] + k],
        )
        r, g, b = scene.radiance(texture, sheet, objects, views, row, plane, rgb, x, y)
        red, green, blue = fma(weight, r, red), fma(weight, g, green), fma(weight, b, blue)
    out[n, 0, y, x] = red
    if rgb:
        out[n, 1, y, x], out[n, 2, y, x] = green, blue


@cuda_kernel
def paint(threads: int, arguments: Any) -> None:
    i = cuda.grid(1)
    if i < threads:
        _paint(i, *arrays(arguments))


@shared
def _trace(
    i: int, clips: np.ndarray, shapes: np.ndarray, views: np.ndarray,
    pictures: np.ndarray, rewinds: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """`out` is pictures×2×H×W."""
    n, y, x = place(i, out.shape[2], out.shape[3])
    clip = pictures[n, reel.CLIP]
    view = views[_row(clips, clip, pictures[n, reel.FIRST]) :]
    out[n, 0, y, x], out[n, 1, y, x] = scene.flow(
        shapes[clip][: clips[clip, reel.OBJECTS]], view, rewinds[n], x, y
    )


@cuda_kernel
def trace_flow(threads: int, arguments: Any) -> None:
    i = cuda.grid(1)
    if i < threads:
        _trace(i, *arrays(arguments))


def watchers(height: int, width: int) -> int:
    """Threads for one clip. A warp takes 4×8 pixels, which fire together more often than a row's do."""
    return 32 * -(-height // 4) * -(-width // 8)


@shared
def _watch(
    i: int, plain: bool, texels: np.ndarray, clips: np.ndarray, shapes: np.ndarray, views: np.ndarray,
    plane: int, gaps_us: np.ndarray, edges: np.ndarray, wirings: np.ndarray, gains: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Render, emulate and bin one pixel of one clip. `out` is clips×frames×bins×H×W.

    Row k of `gaps_us` holds the time since the sample before, where among the bins that interval starts,
    and the bins per microsecond. Events come in order of time, so two running sums are enough.
    """
    _, frames, bins, height, width = out.shape
    clip, y, x = place(i >> 5, (height + 3) >> 2, (width + 7) >> 3)
    y, x = i32(4 * y + (i >> 3 & 3)), i32(8 * x + (i & 7))
    if y >= height or x >= width:
        return
    texture, sheet, objects = _stage(texels, clips, shapes, clip)
    c, gain, gaps = event.circuit_of(wirings[clip]), gains[clip], gaps_us[clips[clip, reel.SAMPLE] :]
    row, layers = _row(clips, clip, 0), u32(len(objects) + 1)
    radiance, _, _ = scene.radiance(texture, sheet, objects, views, row, plane, False, x, y)
    p = event.start(c, y * width + x, event.light_of(c, radiance, gain))
    for frame in range(frames):
        cells, filling, early, late = out[clip, frame, :, y, x], i32(0), f32(0), f32(0)
        for k in range(i32(edges[clip, frame] + 1), i32(edges[clip, frame + 1] + 1)):
            row, gap = u32(row + layers), gaps[u32(k)]
            dt_us, begun, bins_per_us = gap[0], gap[1], gap[2]
            radiance, _, _ = scene.radiance(texture, sheet, objects, views, row, plane, False, x, y)
            p = event.expose(c, p, event.light_of(c, radiance, gain), dt_us, plain)
            while event.pending(p, plain):
                p, since_us, polarity = event.fire(c, p, dt_us, plain)
                bin_, share = event.bin_shares(fma(since_us, bins_per_us, begun), bins)
                while filling < bin_:
                    cells[u32(filling)] = early
                    filling, early, late = i32(filling + 1), late, f32(0)
                early, late = fma(f32(polarity), f32(1) - share, early), fma(f32(polarity), share, late)
        for rest in range(filling, bins):
            cells[rest] = early
            early, late = late, f32(0)


@cuda_kernel
def watch(threads: int, arguments: Any) -> None:
    i = cuda.grid(1)
    if i < threads:
        _watch(i, False, *arrays(arguments))


@cuda_kernel
def watch_plain(threads: int, arguments: Any) -> None:
    """`watch` for sensors that are all plain. It needs fewer registers, so more threads run at once."""
    i = cuda.grid(1)
    if i < threads:
        _watch(i, True, *arrays(arguments))
