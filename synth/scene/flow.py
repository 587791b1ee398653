"""Dense optical flow between two HDR frames."""

from functools import lru_cache

import cv2
import numpy as np

_LEAST_SIDE = 64
"""Smaller images are padded: the estimator needs room for its patches at several scales."""
_SPECK = 256
"""In pixels: the area of one of those patches at its finest scale."""


def estimate_flows(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The forward and the backward flow between two H×W luminance images, each H×W×2 float32 (x, y).

    What `start` shows at q, `end` shows at q + forward. Dense inverse search (Kroeger et al. 2016) runs on
    local log contrast, so that shadows count as much as suns. Where the two directions disagree, as they do
    on blank walls, along straight edges and at the border, the flow is filled in from its surroundings.
    """
    height, width = start.shape
    one, other = _contrast(start), _contrast(end)
    forward, backward = (
        _prefer_camera(_search(a, b), a, b)[:height, :width] for a, b in ((one, other), (other, one))
    )
    return _fill(forward, _round_trips(forward, backward)), _fill(backward, _round_trips(backward, forward))


def sample(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`image` at h×w×2 float32 (x, y), bilinearly. Its border extends outwards."""
    return cv2.remap(image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def lengths(flow: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*cv2.split(flow))


def lies_inside(positions: np.ndarray) -> np.ndarray:
    """H×W bool: which of H×W×2 positions are within an image of that size."""
    height, width = positions.shape[:2]
    return cv2.inRange(positions, (-0.5, -0.5), (width - 0.5, height - 0.5)) > 0


@lru_cache(maxsize=4)
def pixel_grid(width: int, height: int) -> np.ndarray:
    """H×W×2 float32: each pixel's own (x, y). Shared, so read-only."""
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    grid.flags.writeable = False
    return grid


def _contrast(luminance: np.ndarray) -> np.ndarray:
    """Log luminance less its local mean, in the 8 bits that the estimator takes.

    Part of that mean is over an eighth of the frame, or a large frame's coarse scales would be left blank.
    """
    floor = 0.01 * np.median(luminance[::4, ::4]) + 1e-6 * luminance.mean() + 1e-30
    log = np.log(luminance + floor)
    near, far = (cv2.blur(log, (side, side)) for side in (31, max(31, max(log.shape) // 8 | 1)))
    codes = (128 + 127 * np.tanh(log - cv2.addWeighted(near, 0.7, far, 0.3, 0))).astype(np.uint8)
    return np.pad(codes, [(0, max(_LEAST_SIDE - side, 0)) for side in codes.shape], mode="edge")


def _search(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setPatchStride(4)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementAlpha(60)
    return search.calc(one, other, None)  # type: ignore[call-overload]


def _prefer_camera(flow: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`flow`, but with the picture's dominant motion wherever that explains the frames about as well.

    On fences and tiles the search can lock on to the wrong period, and in both directions alike.
    """
    grid = pixel_grid(*one.shape[::-1])
    step = min(one.shape) // 16
    points, moves = (field[step // 2 :: step, step // 2 :: step].reshape(-1, 2) for field in (grid, flow))
    homography, _ = cv2.findHomography(points, points + moves, cv2.RANSAC, 0.5, maxIters=200)
    if homography is None:
        return flow
    camera = cv2.perspectiveTransform(grid, homography) - grid
    own_error, camera_error = (
        cv2.blur(cv2.absdiff(sample(other, grid + each), one), (11, 11)) for each in (flow, camera)
    )
    better = (camera_error <= 1.2 * own_error + 1) & (lengths(camera) <= lengths(flow).max())
    return np.where(better[..., None], camera, flow)


def _round_trips(there: np.ndarray, back: np.ndarray) -> np.ndarray:
    """H×W float32: 1 where a pixel and its neighbours come back to where they began, and otherwise 0.

    Specks do not count. Wild flow returns there by chance, and would set the step for the whole frame.
    """
    height, width = there.shape[:2]
    targets = pixel_grid(width, height) + there
    returns = (lengths(there + sample(back, targets)) < 1) & lies_inside(targets)
    trusted = cv2.erode(returns.view(np.uint8), np.ones((3, 3), np.uint8))
    cv2.filterSpeckles(trusted, 0, min(_SPECK, trusted.size // 64), 0)
    return trusted.astype(np.float32)


def _fill(flow: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """`flow` where `trust` is 1, and elsewhere the mean of the nearest trusted flow. With none, it is 0."""
    weights = cv2.merge([trust, trust])
    return _push_pull(flow * weights, weights)


def _push_pull(weighted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    height, width = weighted.shape[:2]
    if max(height, width) == 1:
        return weighted / np.maximum(weights, 1e-3)
    coarse = _push_pull(cv2.pyrDown(weighted), cv2.pyrDown(weights))
    return weighted + (1 - weights) * cv2.resize(coarse, (width, height))
