"""How a build scales with workers, sources and clip length, and what starting and opening cost."""

import resource
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.large import large_picture, large_video, sequence
from benchmarks.timing import best_times, real_data, report, run_command
from synth.builder.folder import claim
from synth.builder.plan import Request
from synth.builder.pools import open_pool
from synth.builder.run import build
from synth.recipe import load_recipe
from synth.scene.find import find_sources
from synth.store.dataset import open_dataset
from synth.store.manifest import Manifest, SourceRecord
from synth.store.record import ClipEntry
from synth.store.stored_recipe import to_stored


def build_s(out: Path, *flags: object) -> float:
    shutil.rmtree(out, ignore_errors=True)
    return run_command("build", "--out", out, *flags)[0]


def whole_commands(root: Path) -> None:
    panoramas, out = real_data() / "panoramas", root / "out"
    one_clip_s = min(build_s(out, "--src", panoramas / "venice.hdr") for _ in range(3))
    report("one-clip build, start to end (s)", one_clip_s, 3, at_most=True)
    flags = "--src", panoramas, "--clips-per-source", 5
    one, two = (build_s(out, *flags, "--workers", workers) for workers in (1, 2))
    again = run_command("build", "--out", out, *flags)[0]
    report("two workers ÷ one", one / two, 1.8, detail=f"{one:.1f} s, {two:.1f} s; run again, {again:.1f} s")
    events = sum(clip.event_counts.sum() for clip in open_dataset(out))
    size = sum(path.stat().st_size for path in out.glob("clips/*/events.parquet"))
    report("bytes an event on disk, 240×180", size / events, 3, at_most=True)


def one_long_source(root: Path) -> None:
    """All of its frames are scanned for cuts before the first clip is built."""
    picture, out = large_picture(root / "8k.hdr", 10, 8), root / "out"
    for what, make, name, frames in [
        ("1080p sequence", sequence, "frames", 320),
        ("4K video", large_video, "short.mp4", 320),
        ("4K video", large_video, "long.mp4", 1280),
    ]:
        src = make(root / name, picture, 1 + frames)
        one, two = (build_s(out, "--src", src, "--workers", workers) for workers in (1, 2))
        report(f"two workers ÷ one, {what} of {frames}", one / two, 1.8, detail=f"{one:.1f} s, {two:.1f} s")


def usage(_: object) -> tuple[float, float]:
    """This process's CPU seconds, and its peak memory in MB."""
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cost(root: Path, sources: int, frames: int, size: str = "240x180") -> tuple[float, float]:
    """CPU milliseconds a frame, and a worker's peak MB, for variants of one panorama and a started worker."""
    folder, recipe = Path(tempfile.mkdtemp(dir=root)), load_recipe("ideal", frames=frames, size=size)
    magic, rest = (real_data() / "panoramas/venice.hdr").read_bytes().split(b"\n", 1)
    for number in range(sources):
        (folder / f"{number}.hdr").write_bytes(b"%s\n# %d\n%s" % (magic, number, rest))
    found = find_sources(folder, recipe.source).sources
    with open_pool(1) as pool:
        build(Request(found[-1:], folder / "warm", load_recipe(recipe, frames=1, seed=1)), pool)
        [(_, (worker_s, _))], parent_s = pool.run(usage, [None]), time.process_time()
        build(Request(found, folder / "out", recipe), pool)
        [(_, (end_s, peak_mb))] = pool.run(usage, [None])
    seconds = end_s - worker_s + time.process_time() - parent_s
    shutil.rmtree(folder)
    return 1e3 * seconds / (sources * frames), peak_mb


def growth(root: Path) -> None:
    cost(root, 1, 1)  # any compiling would raise the first peak
    base_ms, base_mb = cost(root, 2, 20)
    for what, (ms, mb) in {"sources": cost(root, 20, 20), "clip length": cost(root, 2, 200)}.items():
        times, sizes = f"{base_ms:.2f} → {ms:.2f} ms", f"{base_mb:.0f} → {mb:.0f} MB"
        report(f"10× the {what}: time a frame", ms / base_ms, 1.2, at_most=True, detail=times)
        report(f"10× the {what}: peak memory", mb / base_mb, 1.2, at_most=True, detail=sizes)
    report(
        "a worker's peak at 512×512, 100 frames (MB)", cost(root, 1, 100, "512x512")[1], 1000, at_most=True
    )


def opening(root: Path) -> None:
    """Opening reads no clip, so a manifest and an index are all that 100,000 clips need here."""
    for count in 1000, 100_000:
        sources = [
            SourceRecord(f"folder/{n}.exr", "still", f"{n:064x}", "0" * 16, "train", 100_000 // count)
            for n in range(count)
        ]
        entries = [
            ClipEntry(
                source.clip_name(n),
                source.name,
                n,
                "train",
                40,
                10**6,
                0,
                10**7,
                f"{hash((source.name, n)) % 2**64:016x}",
            )
            for source in sources
            for n in range(source.clips)
        ]
        with claim(root / str(count)) as folder:
            folder.begin(manifest := Manifest(device="cpu", recipe=to_stored(load_recipe()), sources=sources))
            folder.finish(manifest, entries)
        [seconds] = best_times(partial(open_dataset, folder.root, "train"), repeats=2)
        report(f"open 100,000 clips of {count:,} sources (s)", seconds, 1, at_most=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Video last: a child process starts from its parent's peak memory, and encoding takes gigabytes.
        for part in whole_commands, growth, opening, one_long_source:
            part(Path(folder))


if __name__ == "__main__":
    main()
