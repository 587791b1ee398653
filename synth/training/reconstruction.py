"""Turn a recording or one of our clips into HDR frames and a video, one frame in memory at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from synth.errors import InputError
from synth.events.stream import Events
from synth.events.voxel import voxel_grid
from synth.formats.images import write_exr, write_times
from synth.formats.recording import Recording
from synth.models.radiance import GAMMA, undo_curve
from synth.report.animation import Animation
from synth.report.tonemap import ToneMap
from synth.store.clip import Clip
from synth.store.dataset import open_dataset
from synth.store.manifest import CLIPS, MANIFEST
from synth.store.record import RECORD
from synth.training.pictures import to_bytes
from synth.training.plan import Batch, Model
from synth.training.registration import Registration, read_numbers

LEVELS = torch.arange(256) / 255


@dataclass(frozen=True)
class Footage:
    t_us: np.ndarray
    """int64 frame times."""
    batches: Iterator[Batch]
    """One frame each, on the CPU."""


def find_clip(path: Path) -> Clip | None:
    """The clip of ours that `path` is, or None if it is something else."""
    if (path / MANIFEST).exists() and (path / CLIPS).is_dir():
        raise InputError(f"{path}: a whole dataset; give one clip, such as {open_dataset(path)[0].folder}")
    return Clip(path) if (path / RECORD).exists() else None


def clip_footage(clip: Clip) -> Footage:
    """A clip's frames, with its true curve and exposures for radiance whose first frame has mean 1."""

    def batches() -> Iterator[Batch]:
        crf, start_us = torch.from_numpy(clip.crf)[None], 0
        mean = clip.read_hdr(0, 1).mean(dtype=float) or 1.0
        for k, (t_us, exposure) in enumerate(zip(clip.t_us.tolist(), clip.exposure, strict=True)):
            batch = _batch(
                clip.read_ldr(k, k + 1)[0], LEVELS, clip.read_events(k, k + 1)[0], (start_us, t_us)
            )
            yield batch | {"crf": crf, "exposure": torch.tensor([exposure * mean], dtype=torch.float32)}
            start_us = t_us

    return Footage(clip.t_us, batches())


def recording_footage(
    recording: Recording, homography: Path | None = None, response: Path | float = GAMMA
) -> Footage:
    """A recording's frames on the event sensor's pixels. `response` is the camera's gamma or curve file."""
    levels, size = _levels(response), recording.frame_size
    register = Registration(homography, size, recording.size) if homography and size else None
    if size and size != recording.size and not register:
        raise InputError(
            f"{recording.path}: the frames are {size[0]}×{size[1]} and the event sensor is "
            f"{recording.width}×{recording.height}; give --homography to register them"
        )
    if register and register.coverage < 0.95:
        tqdm.write(
            f"warning: the frames cover {register.coverage:.0%} of the sensor; the rest counts as black"
        )
    batches = (
        _batch(register(image) if register else image, levels, events, (start_us, t_us))
        for start_us, t_us, image, events in recording.intervals()
    )
    return Footage(recording.frame_t_us, batches)


@torch.no_grad()
def reconstruct(model: Model, footage: Footage, out: Path, device: torch.device) -> None:
    """Write video.mp4, timestamps.txt and, if the model gives radiance, hdr/*.exr into the folder `out`."""
    gaps_s = np.diff(footage.t_us, prepend=footage.t_us[:1]) / 1e6
    state, tone, eventless = None, None, 0
    with Animation(out / "video.mp4", 1 / np.median(gaps_s[1:]) if len(gaps_s) > 1 else 1) as video:
        for k, batch in enumerate(
            tqdm(footage.batches, desc="reconstructing", total=len(gaps_s), unit="frame")
        ):
            eventless += not batch["voxel"].any()
            frames, state = model.stream({key: value.to(device) for key, value in batch.items()}, state)
            if not model.linear:
                video.add(to_bytes(frames[0, 0]))
                continue
            hdr = frames[0, 0].float().movedim(0, -1).cpu().numpy()
            (out / "hdr").mkdir(exist_ok=True)
            write_exr(out / "hdr" / f"{k:06d}.exr", hdr)
            tone = tone.adapted(hdr, gaps_s[k]) if tone else ToneMap.fit(hdr)
            video.add(tone(hdr))
    if eventless > max(len(gaps_s) / 2, 1):
        tqdm.write(
            f"warning: {eventless} of {len(gaps_s)} frames have no events; check the times and their unit"
        )
    write_times(out / "timestamps.txt", footage.t_us, "s")


def _batch(image: np.ndarray, levels: torch.Tensor, events: Events, span: tuple[int, int]) -> Batch:
    voxel = voxel_grid(events, image.shape[0], image.shape[1], span=span)
    ldr = levels.numpy()[image]
    return {
        "ldr": torch.from_numpy(ldr).movedim(-1, 0)[None, None],
        "voxel": torch.from_numpy(voxel)[None, None],
    }


def _levels(response: Path | float) -> torch.Tensor:
    """What each 8-bit value would have been under gamma 2.2, which models assume of an unknown camera."""
    if not isinstance(response, Path):
        if not 0.1 <= response <= 10:
            raise InputError(f"--gamma is {response}, but must be from 0.1 to 10")
        return LEVELS ** (response / GAMMA)
    curve = read_numbers(response)
    if len(curve) < 2 or (np.diff(curve) < 0).any() or not 0 <= curve[0] < curve[-1]:
        raise InputError(
            f"{response}: a response curve is one column of pixel values that rise from black to white"
        )
    return undo_curve(LEVELS[None], torch.tensor(curve / curve[-1]).float()[None])[0] ** (1 / GAMMA)
