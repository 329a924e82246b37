"""How long `dump --all` takes, beside py-spy on each process in turn."""

import json
import statistics
import subprocess
import time

from bench.report import milliseconds, ratio
from support.lab import scratch_lab
from support.paths import PROGRAM, PY_SPY
from support.pythons import MATRIX

PROCESSES, THREADS, ROUNDS = 100, 20, 3
PYTHONS = ("3.8", "3.10", "debian", "3.12", "3.14")
MAX_RATIO = 0.2


def timed(lab, *argv):
    """The seconds that a command takes, which must print every thread as JSON."""
    start = time.perf_counter()
    out, _ = lab.spawn(*argv, stderr=subprocess.DEVNULL).popen.communicate()
    seconds = time.perf_counter() - start
    threads = [thread for array in json.loads(b"[%b]" % out.replace(b"\n]\n[", b"],["))
               for thread in array if thread["frames"]]
    if len(threads) != PROCESSES * THREADS:
        raise RuntimeError(f"{argv[0]} gave the stacks of {len(threads)} threads")
    return seconds


def dump(report, _options):
    """the time that `dump --all` takes over 100 processes of 20 threads"""
    with scratch_lab() as lab:
        lab.isolate()
        pids = [lab.start(MATRIX[PYTHONS[number % len(PYTHONS)]], "stuck.py", "pool",
                          THREADS - 1).pid for number in range(PROCESSES)]
        commands = {"pyspybpf dump --all": [PROGRAM, "dump", "--all", "--json"]}
        for flag in ("", " --nonblocking"):
            commands[f"py-spy dump{flag}, in a loop"] = [
                "sh", "-c", f'for pid; do "$0" dump --json{flag} -p "$pid"; done', PY_SPY, *pids]
        rounds = [[timed(lab, *argv) for argv in commands.values()] for _ in range(ROUNDS)]
    ours, *theirs = medians = [statistics.median(column) for column in zip(*rounds)]
    report.table(f"Dumping {PROCESSES} processes of {THREADS} threads", ["Command", "Time"],
                 zip(commands, map(milliseconds, medians)))
    report.at_most("Dump, over the faster py-spy loop", ours / min(theirs), MAX_RATIO, ratio)
