"""In every mode and mix of modes, what happened is in the profile or is counted as lost."""

import json
import re

import pytest

from support.agent import Agent
from support.folded import Stacks
from support.processes import wait_until

pytestmark = pytest.mark.pythons("debian")
LISTEN = ("--listen", "127.0.0.1:0")


def run_agent(host, python, modes, *flags):
    """Returns the last metrics, the statistics and the log."""
    child = host.start(python, "waits.py", "deep", 1.5)
    agent = Agent(host, "--mode", modes, "-r", 99, "--data-dir", host.folder / "history",
                  "--stats", host.folder / "stats.json", *LISTEN, *flags)
    child.turn()
    wait_until(lambda: agent.metrics()["bpf_seconds_total"] > 0, "samples")
    metrics = agent.metrics()
    agent.stop()
    return metrics, json.loads((host.folder / "stats.json").read_text()), agent.stderr


def test_a_loss_in_any_mode_is_told_and_judged_without_idle_threads(host, python):
    metrics, stats, log = run_agent(host, python, "cpu,wall", "--max-depth", 10)
    wall = stats["modes"]["wall"]
    assert stats["modes"]["cpu"]["losses"]["too_deep"] == 0
    assert 100 < wall["losses"]["too_deep"] < 0.01 * wall["samples"]
    assert wall["samples_idle"] > 0.9 * wall["samples"]
    assert re.search(r"warning: wall: \d+ samples \([\d.]+% of those that are not idle\) deep", log)
    assert metrics['mode_samples_lost_total{mode="wall",reason="too_deep"}'] > 0


def test_each_mode_counts_what_its_profile_has(host, python):
    modes = ["io", "memory", "gil-blame", "gil", "wall", "cpu"]
    _, stats, log = run_agent(host, python, ",".join(modes), "--max-depth", 10)
    assert list(stats["modes"]) == modes
    for mode, counted in stats["modes"].items():
        stacks = Stacks.parse(host.run("report", host.folder / "history", "--mode", mode,
                                       "-f", "collapsed").stdout)
        assert stacks.total() == counted["samples"], mode
        marked = stacks.where(lambda stack: {"[unknown]", "[truncated]"} & {f.name for f in stack})
        assert marked.total() == counted["samples_lost"] == sum(counted["losses"].values()), mode
        assert f"{mode}: {counted['samples']} {counted['unit']}" in log
    assert stats["modes"]["io"]["samples"] >= 100000


@pytest.mark.slow
def test_samples_total_counts_no_bytes(host, python):
    metrics, stats, _ = run_agent(host, python, "io,cpu")
    assert metrics["samples_total"] == metrics['mode_samples_total{mode="cpu"}']
    assert metrics["samples_total"] <= stats["ticks"] + 10 < stats["modes"]["io"]["samples"]


@pytest.mark.slow
def test_a_stand_in_keeps_the_gap_in_its_native_frames(lab, python):
    child = lab.start(python, "waits.py", "flurry", 6)
    recorder = lab.recorder("-p", child.pid, "--mode", "wall", "--native", rate_hz=499)
    with recorder.stopped():  # so that the ring fills
        child.turn()
    naps = recorder.stop().stacks.through("nap").through("[sleep]")
    assert naps.through("[unknown]"), "the ring did not fill"
    assert not naps.where(lambda stack: stack[-2].name == "nap"), naps
