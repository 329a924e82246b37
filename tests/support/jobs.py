"""Runs short jobs under `--all`, and works out how much of their CPU time was found."""

from typing import NamedTuple

from support.folded import is_whole
from support.paths import WORKLOADS
from support.truth import matching

LIFE_SECONDS = 0.05
MIN_SHARE = 0.9


class Coverage(NamedTuple):
    # Of the time in the jobs' own functions: that under exactly the right stack.
    functions: float
    # Of all their time, the interpreter's start-up included: that in whole stacks.
    processes: float


def run_jobs(lab, python, count):
    truths = []
    for number in range(count):
        job = lab.spawn(python, WORKLOADS / "job.py", f"job_{number}", LIFE_SECONDS)
        truths.append(job.receive())
        job.wait()
    return truths


def coverage(recording, truths):
    found = sum(recording.seconds(matching(recording.stacks, truth)) for truth in truths)
    whole = recording.seconds(recording.stacks.where(is_whole))
    lost = recording.seconds(recording.stacks) - whole
    # A job cannot report the time that it takes to exit, but the profile has it.
    spent = max(sum(truth["process_seconds"] for truth in truths), whole + lost)
    return Coverage(found / sum(truth["seconds"] for truth in truths), whole / spent)
