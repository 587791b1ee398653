"""Fit a video frame to the sensor: crop its centre, resize, and apply the pixel's aperture and lens blur."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from synth.scene.staging import filter_sigma_px
from synth.scene.texture import finish_planes, gaussian, resized

FINE = 3
"""Texels a sensor pixel, each way. Warping a finer image keeps its sharpness from pulsing with the phase."""


@dataclass(frozen=True, eq=False)
class Decoded:
    """One video frame, upright and cropped to the sensor's shape."""

    rgb: Sequence[np.ndarray] | np.ndarray
    """Three float32 planes: linear Rec.709, finite and ≥ 0."""
    is_hdr: bool
    repairs: Counter[str]


@dataclass(frozen=True, eq=False)
class Plate:
    """That frame, filtered and ready to be sampled."""

    planes: np.ndarray
    """As `Texture.planes`, with FINE·H × FINE·W texels."""
    image: np.ndarray
    """H×W×3: the texels at the centres of the sensor's pixels."""


@dataclass(frozen=True)
class Framing:
    width: int
    height: int
    blur_px: float
    """The standard deviation of the lens blur, in sensor pixels."""

    def crop(self, image: np.ndarray, pixel_aspect: float = 1.0) -> np.ndarray:
        """The largest central part of `image` that has the sensor's shape."""
        rows, columns = image.shape[:2]
        scale = min(columns * pixel_aspect / self.width, rows / self.height)
        width, height = max(round(scale * self.width / pixel_aspect), 1), max(round(scale * self.height), 1)
        left, top = (columns - width) // 2, (rows - height) // 2
        return image[top : top + height, left : left + width]

    def magnification(self, frame: Decoded) -> float:
        """Sensor pixels a source pixel."""
        return self.height / len(frame.rgb[0])

    def plate(self, frame: Decoded, spent: Plate | None = None) -> Plate:
        """It takes over the memory of a `spent` plate. No filter has negative lobes, so suns do not ring."""
        size = FINE * self.width, FINE * self.height
        taps = gaussian(FINE * filter_sigma_px(self.blur_px, max(self.magnification(frame), 1 / FINE)))
        planes = spent.planes if spent else np.empty((4, size[1] + 2, size[0] + 2), np.float32)
        rgb = planes[:3, 1:-1, 1:-1]
        for plane, light in zip(rgb, frame.rgb, strict=True):
            while len(light) >= 2 * size[1] and not any(side % 2 for side in light.shape):
                light = resized(light, [side // 2 for side in light.shape[::-1]])  # OpenCV's quick case
            cv2.sepFilter2D(resized(light, size), -1, taps, taps, plane, borderType=cv2.BORDER_REFLECT)
        finish_planes(planes, panorama=False)
        return Plate(planes, np.dstack([plane[FINE // 2 :: FINE, FINE // 2 :: FINE] for plane in rgb]))
