"""CPU time and memory at the usual sizes, and at ten times each."""

import time
from typing import NamedTuple

from bench.cost import check_walked
from bench.meters import Memory, Usage, bpf_statistics
from bench.report import mebibytes, milliseconds, percent, ratio, share_of_core
from support.lab import scratch_lab
from support.pythons import MATRIX

GROWTH = 10
WARM_UP_SECONDS = 8  # in wall mode, the first reading of 10,000 sleeping threads can take over 4 s


class Size(NamedTuple):
    processes: int = 1
    threads: int = 1
    frames: int = 50
    rate_hz: int = 99
    mode: str = "cpu"


# The usual size, and what grows.
CASES = {"processes": (Size(processes=200), "processes"),
         "threads": (Size(threads=1000), "threads"),
         "threads, wall mode": (Size(threads=1000, mode="wall"), "threads"),
         "frames": (Size(frames=100), "frames"),
         "Hz": (Size(rate_hz=1000), "rate_hz")}


def measure(size, seconds):
    with scratch_lab() as lab:
        target = lab.isolate().start(MATRIX["3.14"], "scaled.py", *size[:3])
        target.turn()
        recorder = lab.recorder("--all", "--mode", size.mode, rate_hz=size.rate_hz)
        time.sleep(WARM_UP_SECONDS)
        with bpf_statistics():
            usage = Usage.during(seconds, recorder, target)
        used = Memory.read(recorder.host_pid)
        recording = recorder.stop()
    if recording.stats["processes"] != size.processes:
        raise RuntimeError(f"{recording.stats['processes']} processes were found")
    check_walked(recording.stacks, "pyspybpf", recording.stats["samples_lost"])
    return usage.share_of_core, used.total, recording.stats


def scale(report, options):
    """2,000 processes, 10,000 threads, 1,000 frames and 10 kHz, beside a tenth of each"""
    rows, growths = [], {}
    for name, (usual, grown) in CASES.items():
        sizes = [usual, usual._replace(**{grown: GROWTH * getattr(usual, grown)})]
        small, large = results = [measure(size, options.seconds) for size in sizes]
        growths[name] = large[0] / small[0], large[1] / small[1]
        rows += [[f"{getattr(size, grown):,} {name}", share_of_core(share), mebibytes(memory),
                  milliseconds(stats["first_sample_ns"] / 1e9),
                  percent(stats["samples_lost"] / stats["samples"])]
                 for size, (share, memory, stats) in zip(sizes, results)]
    report.table("One busy core", ["Size", "Share of a core", "Memory", "First sample", "Lost"],
                 rows)
    for name, (cpu, memory) in growths.items():
        report.at_most(f"CPU time for {GROWTH} times the {name}", cpu, GROWTH, ratio)
        report.at_most(f"Memory for {GROWTH} times the {name}", memory, GROWTH, ratio)
