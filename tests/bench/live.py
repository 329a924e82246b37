"""What the live view costs, drawing included."""

import time

from bench.cost import WARM_UP_SECONDS, start_steady
from bench.meters import Usage, bpf_statistics
from bench.report import share_of_core
from support.lab import scratch_lab
from support.terminal import Terminal

MAX_SHARE_OF_CORE = 0.01
VIEWS = {"tables": ([], r"OWN.*\n.*%"), "flame graph": (["f"], r"flame graph"),
         "flame graph since start": (["t"], r"flame graph +since start")}


def top(report, options):
    """the CPU time of `top --all` in a terminal of 160x50"""
    with scratch_lab() as lab, bpf_statistics():
        lab.isolate()
        targets = [start_steady(lab, kind="moving")[0] for _ in range(2)]
        terminal = Terminal(lab, 160, 50).launch("--all")
        for name, (keys, pattern) in VIEWS.items():
            terminal.press(*keys)
            terminal.expect(pattern, r"\d%")
            time.sleep(WARM_UP_SECONDS)
            pids = terminal.host_pid, targets[0].host_pid
            before = Usage.read(*pids)
            time.sleep(options.seconds)
            usage = Usage(*(new - old for new, old in zip(Usage.read(*pids), before)))
            terminal.expect(pattern, r"\d%")
            report.at_most(f"top, {name}", usage.share_of_core, MAX_SHARE_OF_CORE, share_of_core)
