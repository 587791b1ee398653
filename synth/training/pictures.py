"""Tensors as pictures to look at."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from synth.formats.images import write_image
from synth.report.tonemap import voxel_picture
from synth.training.plan import Batch

Row = list[tuple[str, np.ndarray]]
"""Named H×W×3 uint8 tiles. A run may well be called "events", so the names are not keys."""


def to_bytes(picture: Tensor) -> np.ndarray:
    """3×H×W in [0, 1] → H×W×3 uint8."""
    return (255 * picture.clamp(0, 1)).round().byte().movedim(0, -1).cpu().numpy()


def save_pictures(root: Path, window: int, pictures: dict[str, Tensor]) -> None:
    """Write each method's T×3×H×W pictures into a folder of its name."""
    for method, frames in pictures.items():
        (root / method).mkdir(parents=True, exist_ok=True)
        for k, frame in enumerate(frames):
            write_image(root / method / f"{window:06d}_{k:02d}.png", to_bytes(frame))


def sheet_row(batch: Batch, pictures: dict[str, Tensor]) -> Row:
    """A window's last frame: the inputs, then each method's picture."""
    inputs = [
        ("events", voxel_picture(batch["voxel"][0, -1].cpu().numpy())),
        ("LDR", to_bytes(batch["ldr"][0, -1])),
    ]
    return inputs + [(name, to_bytes(frames[-1])) for name, frames in pictures.items()]


def sheet(rows: list[Row]) -> Image.Image:
    """Rows of equal tiles, under their names."""
    gap, heading = 2, 22
    grid = np.vstack(
        [np.hstack([np.pad(tile, [(0, gap), (0, gap), (0, 0)]) for _, tile in row]) for row in rows]
    )
    image = Image.fromarray(np.pad(grid, [(heading, 0), (0, 0), (0, 0)]))
    for column, (name, _) in enumerate(rows[0]):
        ImageDraw.Draw(image).text((4 + column * image.width // len(rows[0]), 2), name, "white", font_size=14)
    return image
