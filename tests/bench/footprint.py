"""Memory, time to the first sample, line look-ups and allocations."""

import json
import os
import struct
import subprocess
import time
from statistics import median, median_high

from bench.cost import WARM_UP_SECONDS, check_walked, start_steady
from bench.meters import Memory
from bench.report import mebibytes, milliseconds, ratio
from support.lab import scratch_lab
from support.paths import BENCH_TOOLS, BUILD, ROOT
from support.pythons import MATRIX

MAX_MEMORY_BYTES = 32 << 20
MAX_FIRST_SAMPLE_SECONDS = 0.3
MAX_LINE_RATIO = 3
GUEST_CPUS = (2, 64)


def measure_memory(seconds):
    with scratch_lab() as lab:
        target, _ = start_steady(lab, kind="moving")
        recorder = lab.recorder("-p", target.pid, rate_hz=99)
        time.sleep(seconds)
        used = Memory.read(recorder.host_pid)
        recording = recorder.stop()
        check_walked(recording.stacks, "pyspybpf")
    return used, recording.stats["startup_ns"] / 1e9


def memory_table(report, title, memories):
    report.table(title, ["CPUs", "Resident", "BPF maps and programs", "Together"],
                 [[count, *map(mebibytes, (used.resident, used.bpf, used.total))]
                  for count, used in memories.items()])


def memory(report, options):
    """memory for one target, BPF maps included"""
    used, _ = measure_memory(options.seconds)
    memory_table(report, "Memory for one target", {os.cpu_count(): used})
    report.at_most("Memory", used.total, MAX_MEMORY_BYTES, mebibytes)


def cpus(report, _):
    """the growth of memory and start-up time with the CPUs, in QEMU guests"""
    command = "PYTHONPATH=tests python3 -B -m bench.footprint"
    results = {
        count: json.loads(subprocess.check_output(
            [ROOT / "tests/vm/guest.py", "6.12", command, f"--cpus={count}", f"--build={BUILD}"]))
        for count in GUEST_CPUS}
    memories = {count: Memory(*used) for count, (used, _) in results.items()}
    memory_table(report, "Memory for one target, in a guest on Linux 6.12", memories)
    few, many = (memories[count].bpf + memories[count].anonymous for count in GUEST_CPUS)
    growth = (many - few) / (GUEST_CPUS[1] - GUEST_CPUS[0])
    report.note(f"Growth for each CPU: {mebibytes(growth)}")
    few, many = (results[count][1] for count in GUEST_CPUS)
    report.note(f"Start-up, emulated: {milliseconds(few)} and {milliseconds(many)}")
    report.at_most("Start-up on many CPUs, over few", many / few, GUEST_CPUS[1] / GUEST_CPUS[0],
                   ratio)


def first_sample_seconds(lab, *selection):
    """The median of 5, from before the fork, so that loading the program is part of it."""
    def once():
        path = lab.folder / "stats.json"
        start = time.monotonic()
        lab.run("-V").check_returncode()
        loading = time.monotonic() - start
        lab.run("record", *selection, "-d", "1s", "--stats", path).check_returncode()
        return loading + json.loads(path.read_text())["first_sample_ns"] / 1e9

    return median(once() for _ in range(5))


def start(report, _):
    """the time to the first sample"""
    with scratch_lab() as lab:
        seconds = first_sample_seconds(lab, "-p", start_steady(lab)[0].pid)
    report.at_most("First sample", seconds, MAX_FIRST_SAMPLE_SECONDS, milliseconds)


def lines(report, _):
    """a line look-up in a module of 70,000 lines, beside one of 70"""
    def look_up_ns(kind):
        tables = lab.folder / "tables"
        lab.start(MATRIX["3.14"], "line_tables.py", kind, tables, os.devnull)
        return float(subprocess.check_output([BENCH_TOOLS / "line_cost"],
                                             input=tables.read_bytes()))

    with scratch_lab() as lab:
        small, large = look_up_ns("small"), look_up_ns("module")
    report.note(f"A line look-up: {small:.1f} ns in 70 lines, {large:.1f} ns in 70,000")
    report.at_most("Line look-up, large over small", large / small, MAX_LINE_RATIO, ratio)


def allocations(report, options):
    """allocations while only known stacks are sampled"""
    with scratch_lab() as lab:
        counter = lab.folder / "allocations"
        counter.write_bytes(bytes(8))
        target, _ = start_steady(lab)
        env = {"LD_PRELOAD": BENCH_TOOLS / "count_allocations.so", "ALLOCATIONS_FILE": counter}
        recorder = lab.recorder("-p", target.pid, rate_hz=4999, env=env)
        time.sleep(2 * WARM_UP_SECONDS)
        totals = []
        for _ in range(max(3, round(options.seconds)) + 1):
            totals += struct.unpack("Q", counter.read_bytes())
            time.sleep(1)
        recording = recorder.stop()
    check_walked(recording.stacks, "pyspybpf")
    if not totals[0]:
        raise RuntimeError("the allocator was not intercepted")
    by_second = [after - before for before, after in zip(totals, totals[1:])]
    report.note(f"Allocations: {totals[0]} to start, then in each second {by_second}")
    # Thread names are read again every 10 s, which allocates. A sample or a drain would show in
    # every second.
    report.at_most("Allocations in the median second", median_high(by_second), 0, str)


if __name__ == "__main__":
    print(json.dumps(measure_memory(5)))
