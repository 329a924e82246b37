"""--mode io and --mode memory: known bytes come out under the functions that caused them."""

import json
import re

import pytest

from support import pprof
from support.agent import Agent
from support.folded import Stacks
from support.tracing import assert_grown, assert_moved

pytestmark = pytest.mark.pythons("3.14")


def record(lab, python, scene, mode, *flags):
    return lab.profile(python, "volumes.py", scene, lab.folder, flags=["--mode", mode, *flags])


@pytest.mark.pythons("3.8", "3.14")
def test_known_transfers(lab, python):
    recording, truth = record(lab, python, "transfers", "io")
    assert_moved(recording.stacks, truth)


@pytest.mark.pythons("3.10", "3.14")
def test_known_growth(lab, python):
    recording, truth = record(lab, python, "growth", "memory")
    assert_grown(recording, truth)
    assert recording.stacks.through("shared").most_common(1)[0][0][-1].name == "[shared memory]"
    assert "not which objects are alive" in recording.stderr
    if not truth["huge"]:
        pytest.skip("all but huge pages passed, of which the kernel gave none")


def test_native_frames_give_way_when_the_profiler_falls_behind(lab, python):
    child = lab.start(python, "volumes.py", "transfers", lab.folder)
    recorder = lab.recorder("-p", child.pid, "--mode", "io", "--native")
    with recorder.stopped():
        truth = child.turn()
    recording = recorder.stop()
    assert recording.stats["losses"]["ring_full"] > 0
    assert_moved(recording.stacks, truth)


def test_bytes_go_to_every_format_that_can_hold_them(lab, python):
    recording, _ = record(lab, python, "transfers", "io", "--native")
    total = recording.stacks.total()
    assert recording.stacks.through("[file written]").through("write")
    assert "\nio/bytes" in pprof.raw(recording.pprof_path)

    def report(*flags):
        return lab.run("report", recording.pprof_path, *flags)

    text = report().stdout
    assert text.startswith(f"{total} bytes of io in ")
    assert re.search(r"10\.0 MiB  \[file read\]", text), text
    speedscope = json.loads(report("-f", "speedscope").stdout)["profiles"]
    assert {each["unit"] for each in speedscope} == {"bytes"}
    assert sum(sum(each["weights"]) for each in speedscope) == total
    assert "MiB" in report("-f", "svg").stdout
    for name in ["html", "otlp"]:
        assert report("-f", name).returncode == 0
    result = lab.run("record", "--mode", "io", "-f", "chrometrace", "--", "true")
    assert result.returncode == 2 and "holds only time, not bytes" in result.stderr


def test_the_agent_keeps_them_beside_time(host, python):
    child = host.start(python, "volumes.py", "transfers", host.folder)
    agent = Agent(host, "--data-dir", host.folder / "history", "--mode", "cpu,io,memory", "-r", 999)
    moved = child.turn()
    agent.stop()
    found = {mode: Stacks.parse(host.run("report", host.folder / "history", "--mode", mode, "-f",
                                         "collapsed").stdout) for mode in ["cpu", "io", "memory"]}
    assert_moved(found["io"], moved)
    assert found["memory"].through("save").total() == pytest.approx(5 << 20, rel=0.25)
    assert 0 < found["cpu"].total() < 10000


@pytest.mark.parametrize("mode, wanted", [("cpu", set()), ("wall", set()), ("io", {"sys_exit"}),
                                          ("memory", {"rss_stat"})])
def test_nothing_is_attached_unless_asked_for(lab, python, mode, wanted):
    recorder = lab.recorder("-p", lab.start(python, "spin.py", 1).pid, "--mode", mode)
    assert {name for name in recorder.tracepoints
            if not name.startswith(("sched_", "cgroup_"))} == wanted
