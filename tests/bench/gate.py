"""How often `diff --fail-over` is right about real jobs on this machine."""

import json
from collections import Counter
from statistics import median

from bench.report import percent
from support.lab import scratch_lab
from support.paths import WORKLOADS
from support.pythons import MATRIX

PAIRS = 100
RUNS = 10  # of each side of a pair, by turns, as in the manual's recipe
SAMPLES = 24000
RATE_HZ = 9973
MIN_RIGHT = 0.95


def record(lab, name, rounds, growth):
    path = lab.folder / f"{name}.pb.gz"
    lab.run("record", "-r", RATE_HZ, "-o", path, "--", MATRIX["3.12"], WORKLOADS / "batch.py",
            rounds, growth).check_returncode()
    return path


def record_by_turns(lab, rounds, growths):
    """Returns the merged runs of each job."""
    turns = [[record(lab, f"{job}-{run}", rounds, growth) for job, growth in enumerate(growths)]
             for run in range(RUNS)]
    merged = [lab.folder / f"merged-{job}.pb.gz" for job in range(len(growths))]
    for path, runs in zip(merged, zip(*turns)):
        lab.run("report", *runs, "-o", path).check_returncode()
    return merged


def judge(lab, old, new):
    return json.loads(lab.run("diff", old, new, "--fail-over", 10, "--json").stdout)


def gate(report, _):
    """the verdicts of `diff --fail-over 10` on equal jobs, and with one function 30% slower"""
    verdicts, samples = {1: Counter(), 1.3: Counter()}, []
    with scratch_lab() as lab:
        rounds = 100
        [old] = record_by_turns(lab, rounds, [1])
        for _ in range(PAIRS):
            # The machine's speed drifts, so the size of a job follows the last pair's samples.
            rounds = rounds * SAMPLES // judge(lab, old, old)["whole"]["old_samples"]
            equal, old, slower = record_by_turns(lab, rounds, [1, 1, 1.3])
            for growth, new in (1, equal), (1.3, slower):
                result = judge(lab, old, new)
                verdicts[growth][result["gate"]["verdict"]] += 1
            samples.append(result["whole"]["old_samples"])
    names = ["passed", "failed", "cannot_tell"]
    report.table(f"{PAIRS} pairs, of {median(samples):.0f} samples a side", ["Job", *names],
                 [[job, *(verdicts[growth][name] for name in names)]
                  for job, growth in [("equal", 1), ("a fifth 30% slower", 1.3)]])
    report.at_least("Equal jobs that pass", verdicts[1]["passed"] / PAIRS, MIN_RIGHT, percent)
    report.at_least("Slower jobs that fail", verdicts[1.3]["failed"] / PAIRS, MIN_RIGHT, percent)
