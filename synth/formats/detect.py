"""Which layout a file or folder is in, and where its frames are."""

from dataclasses import replace
from pathlib import Path

from synth.errors import InputError
from synth.formats import cameras, dsec, e2vid_h5, e2vid_txt, hdf5, npz, paired
from synth.formats.frame_files import IMAGE_SUFFIXES, find_time_file, numbered, open_frames
from synth.formats.layout import Contents
from synth.formats.units import TimeUnit

_TEXT = (".txt", ".csv", ".tsv")
_HDF5 = (".h5", ".hdf5")
_EVENT_FILES = (*_TEXT, ".zip", *_HDF5, ".npz", ".aedat4", ".raw")
_LAYOUTS = "HDF5 (DSEC or E2VID), event text, .npz files, frames with a text file each, .aedat4 or .raw"


def open_contents(path: Path, frames: Path | None, unit: TimeUnit | None, columns: str | None) -> Contents:
    """The recording at `path`, with `frames` if given, or else its own, or else those in its folder."""
    for given in (path, frames):
        if given and not given.exists():
            raise InputError(f"{given}: no such file or folder")
    files = _event_files(path) if path.is_dir() else [path]
    folder = path if path.is_dir() else path.parent
    suffix = files[0].suffix.lower()
    if suffix in _HDF5 and folder.resolve().parts[-2:] == ("events", "left"):
        folder = folder.resolve().parents[1]  # a DSEC sequence
    # Several recordings may share a folder, whose frames then belong to none of them in particular.
    owns_folder = path.is_dir() or path.stem.lower() == "events"
    timed = frames or (find_time_file(folder) if owns_folder else None)

    if suffix in _TEXT and path.is_dir() and _is_numbered(files[0]):
        contents = paired.read(files, [] if timed else _images_beside(files[0].parent, path), unit, columns)
    else:
        contents = _read(files, unit, columns)
    if timed and (frames or not contents.frames):
        contents = replace(contents, frames=open_frames(timed, unit))
    if suffix == ".npz" and contents.frames and not frames:  # vid2e makes its events from these very frames
        contents = replace(contents, size=next(contents.frames.images()).shape[1::-1])
    return contents


def _read(files: list[Path], unit: TimeUnit | None, columns: str | None) -> Contents:
    path, suffix = files[0], files[0].suffix.lower()
    if suffix in _HDF5:
        with hdf5.opened(path) as file:
            for layout in (dsec, e2vid_h5):
                if layout.COLUMNS[0].encode() in file:
                    return layout.read(path, file, unit)
        raise InputError(f"{path}: has neither events/t (DSEC) nor events/ts (E2VID)")
    if suffix == ".npz":
        return npz.read(files, unit)
    if suffix == ".aedat4":
        return cameras.read_aedat4(path)
    if suffix == ".raw":
        return cameras.read_raw(path)
    if suffix in _EVENT_FILES:
        return e2vid_txt.read(path, unit, columns)
    raise InputError(f"{path}: not a kind of recording that can be read: {_LAYOUTS}")


def _event_files(folder: Path) -> list[Path]:
    """The folder's one event file, or its numbered run of them."""
    for place in (folder, folder / "events", folder / "events" / "left"):
        files = numbered(place, _EVENT_FILES)
        named = [path for path in files if path.stem.lower() == "events"]
        run = [path for path in files if path.suffix.lower() in (".npz", *_TEXT) and _is_numbered(path)]
        binary = [path for path in files if path.suffix.lower() not in _TEXT and path.stem != "rectify_map"]
        if not named and len({path.suffix for path in run}) == 1:
            return run
        if len(found := named or binary) > 1:
            raise InputError(f"{place}: holds several recordings, such as {found[0].name}; name one")
        if found:
            return found
    raise InputError(f"{folder}: holds no recording: {_LAYOUTS}")


def _is_numbered(path: Path) -> bool:
    return path.stem[-1].isdigit()


def _images_beside(texts: Path, folder: Path) -> list[Path]:
    places = (texts, folder / "images", folder / "frames")
    return next(filter(None, (numbered(place, IMAGE_SUFFIXES) for place in places)), [])
