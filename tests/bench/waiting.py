"""What wall mode costs: beside the peers, and to processes that do nothing but switch."""

from statistics import median

from bench import cost, peers
from bench.report import microseconds, ratio, share_of_core
from support.lab import scratch_lab
from support.paths import WORKLOADS
from support.pythons import MATRIX

SLEEPERS = 1000
MAX_COST_RATIO = 0.05
MAX_SLOWDOWN = 1.10
ROUNDS = 7
TURNS = 3
PEERS = (peers.PY_SPY_WALL, peers.AUSTIN_WALL, peers.SAMPLING_WALL)


def wall(report, options):
    """wall mode with 1,000 sleeping threads, beside the peers' wall modes"""
    results = {}
    for peer in PEERS:
        with scratch_lab() as lab:
            target, _ = cost.start_steady(lab, peer.python, SLEEPERS)
            results[str(peer)] = cost.measure_peer(lab, peer, target, options.seconds)
    with scratch_lab() as lab:
        target, _ = cost.start_steady(lab, sleepers=SLEEPERS)
        ours = cost.measure_ours(lab, target, cost.COST_RATE_HZ, options.seconds,
                                 ["-p", target.pid, "--mode", "wall"])
    report.table(f"Share of a core in wall mode: one busy thread and {SLEEPERS} sleeping",
                 ["Profiler", "Share"],
                 [[name, share_of_core(usage.share_of_core)]
                  for name, (_, usage) in {"pyspybpf": ours, **results}.items()])
    report.at_most("Ours over their cheapest", ours[1].share_of_core / cost.cheapest(results),
                   MAX_COST_RATIO, ratio)


def compare_round_trips(cpus, clock):
    """The medians without and with the profiler, and the median of each round's ratio."""
    rounds = []
    with scratch_lab() as lab:
        game = lab.spawn(MATRIX["3.14"], WORKLOADS / "ping_pong.py", *cpus)
        game.receive()
        for _ in range(ROUNDS):
            alone = min(game.turn()[clock] for _ in range(TURNS))
            recorder = lab.recorder("-p", game.pid, "-s", "--mode", "wall", rate_hz=99)
            watched = min(game.turn()[clock] for _ in range(TURNS))
            if not recorder.stop().stacks.through("play"):
                raise RuntimeError("pyspybpf did not see the game")
            rounds.append((alone, watched, watched / alone))
    return [median(column) for column in zip(*rounds)]


def switches(report, _):
    """how much wall mode slows two processes that play ping-pong over a pipe"""
    # On one CPU the players' CPU time is all the time, and other load does not disturb it.
    results = {"two CPUs": compare_round_trips([0, 1], "wall"),
               "one CPU": compare_round_trips([0, 0], "cpu")}
    report.table("A round trip over a pipe", ["Players on", "Alone", "In wall mode", "Ratio"],
                 [[name, microseconds(alone), microseconds(watched), ratio(slowdown)]
                  for name, (alone, watched, slowdown) in results.items()])
    for name, (_, _, slowdown) in results.items():
        report.at_most(f"Slowdown on {name}", slowdown, MAX_SLOWDOWN, ratio)
