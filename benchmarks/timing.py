"""Time two things side by side, and print the result beside its target."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path


def best_times(
    *jobs: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each job's shortest time in seconds. The jobs take turns, after one untimed round."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, record in zip(jobs, times, strict=True):
            start = clock()
            job()
            record.append(clock() - start)
    return [min(record[1:]) for record in times]


def run_command(name: str, *arguments: object) -> tuple[float, float]:
    """`python -m synth.NAME`: its seconds from start to end, and the peak MB of its largest process."""
    command, start = [sys.executable, "-m", f"synth.{name}", *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read())
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def report(what: str, value: float, target: float, *, at_most: bool = False, detail: str = "") -> None:
    """Print one row: the measured value, its target and whether that is met."""
    met = value <= target if at_most else value >= target
    goal = f"{'≤' if at_most else '≥'} {target:g}"
    print(f"{what:<58}{value:>10.5g}  {goal:<9}{'met' if met else 'MISSED':<8}{detail}", flush=True)


def real_data() -> Path:
    """The folder that holds `panoramas/` and `photos/`."""
    if "SYNTH_TEST_DATA" not in os.environ:
        raise SystemExit("set SYNTH_TEST_DATA to a folder with real HDR images in panoramas/ and photos/")
    return Path(os.environ["SYNTH_TEST_DATA"])
