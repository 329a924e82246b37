"""How much traces, io and memory slow their target and a bystander, beside cProfile."""

from statistics import median

from bench.report import ratio
from support.lab import scratch_lab
from support.pythons import MATRIX

ROUNDS, TURNS = 5, 3
PYTHON = MATRIX["3.12"]


def cases(secret):
    call = ["--max-overhead", 100, "--call"]
    request = ["--request-header", "X-Profile", "--secret-file", secret]
    return [("trace", [*call, "charge"], "calls"), ("trace", [*call, "step"], "hot_calls"),
            ("trace", request, "writes"), ("record", ["--mode", "io"], "writes"),
            ("record", ["--mode", "memory"], "faults")]


def best(child):
    return min(child.turn()["seconds"] for _ in range(TURNS))


def measure(lab, command, flags, kind):
    """The medians of each round's ratios: the target's, a bystander's and cProfile's."""
    target = lab.spawn(PYTHON, lab.env["PYTHONPATH"] / "errands.py", kind)
    what = target.receive()["what"]
    bystander = lab.start(PYTHON, "errands.py", kind)
    profiled = lab.start(PYTHON, "errands.py", kind, "cprofile")
    rounds = []
    for _ in range(ROUNDS):
        alone, beside = best(target), best(bystander)
        rounds.append([best(profiled) / alone])
        recorder = lab.recorder("-p", target.pid, *flags, command=command)
        rounds[-1][:0] = best(target) / alone, best(bystander) / beside
        if "--request-header" in flags:
            recorder.close()
        elif not recorder.stop().stacks.through(kind):
            raise RuntimeError(f"{flags} saw nothing of the work")
    return [what, *(ratio(median(column)) for column in zip(*rounds))]


def tracing(report, _):
    """the slowdown by trace, io and memory, beside cProfile's and a bystander's"""
    rows = []
    with scratch_lab() as lab:
        (lab.folder / "secret").write_text("secret")
        for command, flags, kind in cases(lab.folder / "secret"):
            shown = flags[0] if "--request-header" in flags else " ".join(flags[-2:])
            rows.append([f"`{shown}`", *measure(lab, command, flags, kind)])
    report.table("CPU time over that without a profiler",
                 ["Option", "Work", "Target", "Bystander", "Under cProfile"], rows)
