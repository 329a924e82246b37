"""The cost figures again, under `--all` among 500 Python processes."""

import os
import resource

from bench import cost, footprint
from bench.meters import Memory, bpf_statistics
from bench.report import mebibytes, microseconds, milliseconds, ratio, share_of_core
from support.lab import scratch_lab
from support.pythons import MATRIX

PROCESSES = 500
PYTHONS = ("3.8", "3.10", "debian", "3.12", "3.14")
MAX_MEMORY_BYTES = 96 << 20


def crowd(report, options):
    """CPU time, memory and the first sample with 500 Python processes"""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    theirs = cost.cheapest(cost.measure_peers(0, options.seconds))
    with scratch_lab() as lab:
        lab.isolate()
        sleepers = [lab.start(MATRIX[PYTHONS[number % len(PYTHONS)]], "spin.py", 0.025)
                    for number in range(PROCESSES - 1)]
        target, facts = cost.start_steady(lab)

        recorder = lab.recorder("--all", rate_hz=cost.COST_RATE_HZ)
        for child in sleepers:
            child.turn()
        with bpf_statistics():
            _, usage = cost.measure(recorder, target, options.seconds)
        used = Memory.read(recorder.host_pid)
        recording = recorder.stop()
        if recording.stats["processes"] != PROCESSES:
            raise RuntimeError(f"{recording.stats['processes']} processes were found")
        cost.check_walked(recording.stacks.through("still"), "pyspybpf")

        ours, plain = cost.compare_walks(lab, target, facts, cost.WALK_RATE_HZ, options.seconds,
                                         ["--all"])
        first = footprint.first_sample_seconds(lab, "--all")

    footprint.memory_table(report, f"{PROCESSES} processes", {os.cpu_count(): used})
    report.note(f"Share of a core: {share_of_core(usage.share_of_core)}, beside "
                f"{share_of_core(theirs)} for the cheapest peer on the busy process alone")
    report.note(f"BPF time a sample: {microseconds(ours)}, beside {microseconds(plain)}")
    report.at_most("Memory in a crowd", used.total, MAX_MEMORY_BYTES, mebibytes)
    report.at_most("Cost in a crowd, over the cheapest peer", usage.share_of_core / theirs,
                   cost.MAX_COST_RATIOS[0], ratio)
    report.at_most("Walk in a crowd, over the plain one", ours / plain, cost.MAX_WALK_RATIO, ratio)
    report.at_most("First sample in a crowd", first, footprint.MAX_FIRST_SAMPLE_SECONDS,
                   milliseconds)
