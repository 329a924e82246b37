"""The commands that work on saved profiles: `diff` beside `go tool pprof`, and `report`."""

import gzip
import random
import resource
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from bench.report import mebibytes, ratio
from support import made_up, wire
from support.paths import BENCH_TOOLS, OUTSIDE, PROGRAM

ROUNDS = 9
WINDOWS = 640


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def best_seconds(*commands):
    """The least wall and CPU time of each. They take turns, so that noise falls on all alike."""
    def seconds(command):
        wall, cpu = time.perf_counter(), children_cpu_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.perf_counter() - wall, children_cpu_seconds() - cpu

    rounds = [[seconds(it) for it in commands] for _ in range(ROUNDS)]
    return zip(*(map(min, zip(*runs)) for runs in zip(*rounds)))


def peak_bytes(command):
    """Through time(1), since a child of this process would start with its peak."""
    done = subprocess.run(["time", "-f", "%M", *command], check=True, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE)
    return 1024 * int(done.stderr.split()[-1])


def run_delta(folder, pair, rounds):
    """Returns the allocations of the whole run, and the seconds of its best round."""
    counter = folder / "allocations"
    counter.write_bytes(bytes(8))
    env = {"LD_PRELOAD": BENCH_TOOLS / "count_allocations.so", "ALLOCATIONS_FILE": counter}
    best_ns, _ = subprocess.check_output([BENCH_TOOLS / "delta_cost", *pair, str(rounds)],
                                         env=env).split()
    return struct.unpack("Q", counter.read_bytes())[0], int(best_ns) / 1e9


def save_pair(folder, fields, times):
    old = wire.multiplied(fields, times) if times > 1 else fields
    pair = [folder / f"old{times}.pprof", folder / f"new{times}.pprof"]
    for path, content in zip(pair, [old, wire.changed(old, seed=1)]):
        path.write_bytes(wire.message(*content))
    return pair


def diff(report, options):
    """`diff` beside `go tool pprof -base`, and how it scales"""
    source = OUTSIDE / "pprof" / "big-heap.pprof"
    if not source.exists() or not shutil.which("go"):
        report.note("diff: skipped, since it needs go, and pprof/big-heap.pprof in "
                    "$PYSPYBPF_OUTSIDE")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pairs = [save_pair(folder, wire.load(source), times) for times in (1, 10)]
        commands = [[PROGRAM, "diff", "-f", "pprof", *pair] for pair in pairs]
        commands.append(["go", "tool", "pprof", "-symbolize=none", "-proto", "-base", *pairs[0]])
        seconds, cpu = best_seconds(*commands)
        memory = list(map(peak_bytes, commands))
        (cold, _), (warm, delta_seconds) = (run_delta(folder, pairs[0], n) for n in (1, ROUNDS + 1))
    if not cold:
        raise RuntimeError("the allocator was not intercepted")
    report.table("The delta of big-heap.pprof and a changed copy", ["", "Time", "Peak memory"], [
        [title, f"{time_taken * 1e3:.1f} ms", mebibytes(peak)] for title, time_taken, peak
        in zip(["pyspybpf diff", "the same on ten times the input", "go tool pprof"], seconds,
               memory)])
    report.note(f"The delta itself, warm: {delta_seconds * 1e3:.1f} ms")
    report.at_most("Time of diff against go tool pprof", seconds[0] / seconds[2], 0.1, ratio)
    report.at_most("Allocations of a warm delta", (warm - cold) / ROUNDS, 49, "{:g}".format)
    report.at_most("CPU time for ten times the input", cpu[1] / cpu[0], 12, ratio)
    report.at_most("Memory for ten times the input", memory[1] / memory[0], 12, ratio)


def merge(report, options):
    """`report` on many small profiles"""
    chance = random.Random(1)
    stacks = [[f"layer{depth}" for depth in range(20)]]
    while len(stacks) < 5000:
        stacks.append(chance.choice(stacks)[:chance.randrange(10, 40)]
                      + [f"function{chance.randrange(2000)}" for _ in range(5)])
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name) / f"{number}.pb.gz" for number in range(64)]
        for path in paths:
            made_up.save(path, [made_up.Tick(None, "|".join(it))
                                for it in chance.sample(stacks, 300)])
            path.write_bytes(gzip.compress(path.read_bytes()))
        started = children_cpu_seconds()
        peak = peak_bytes([PROGRAM, "report", *paths * (WINDOWS // len(paths))])
    report.note(f"report on {WINDOWS} profiles of 300 stacks each, out of {len(stacks)}: "
                f"{(children_cpu_seconds() - started) / WINDOWS * 1e3:.2f} ms of CPU each, "
                f"{mebibytes(peak)}")
